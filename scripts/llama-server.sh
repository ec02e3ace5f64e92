#!/bin/sh
# Serves a real model at http://127.0.0.1:$PORT/v1 with llama.cpp, until it is stopped.
#
#   scripts/llama-server.sh [MODEL.gguf]
#
# Without a file it serves HuggingFaceTB/SmolLM2-135M-Instruct (Apache-2.0), which it downloads and converts once.
# SIZE=360M or SIZE=1.7B takes a larger one of that family.
# Without llama-server on the PATH it installs llama.cpp from conda-forge, with micromamba.
# LLAMA_HOME holds all that it fetches. PORT (8080), THREADS (2) and SLOTS (1, of 8,192 tokens each) are the server's.
set -eu
home=${LLAMA_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/loopwright/llama}
name=SmolLM2-${SIZE:-135M}-Instruct
model=${1:-$home/$name.gguf}
slots=${SLOTS:-1}
PATH=$PATH:$home/env/bin

if ! command -v llama-server >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo 'Install llama.cpp (https://github.com/ggml-org/llama.cpp) or micromamba, then run this again.' >&2
    exit 2
  fi
  micromamba create -y -p "$home/env" -c conda-forge 'llama.cpp=*=cpu*'
fi

if [ $# -eq 0 ] && [ ! -f "$model" ]; then
  mkdir -p "$home/$name"
  for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
    curl -fL -o "$home/$name/$file" "https://huggingface.co/HuggingFaceTB/$name/resolve/main/$file"
  done
  python3 -m venv "$home/py"
  "$home/py/bin/pip" install -q gguf safetensors ml_dtypes
  "$home/py/bin/python" "$(dirname "$0")/llama-gguf.py" "$home/$name" "$model.part"
  mv "$model.part" "$model"
fi

exec llama-server --model "$model" --alias "$(basename "$model" .gguf)" --jinja --ctx-size $((8192 * slots)) --parallel "$slots" \
  --host 127.0.0.1 --port "${PORT:-8080}" --threads "${THREADS:-2}"
