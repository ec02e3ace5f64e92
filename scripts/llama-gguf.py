"""Writes a SmolLM2 model's safetensors as GGUF, without PyTorch: llama.cpp's packages leave out its own converter.

Usage: python3 scripts/llama-gguf.py MODEL_FOLDER OUT.gguf    (pip install gguf safetensors ml_dtypes)
"""
import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (gives numpy the bfloat16 type)
import numpy as np
from safetensors.numpy import load_file

folder, out = Path(sys.argv[1]), sys.argv[2]
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text())

writer = gguf.GGUFWriter(out, "llama")
writer.add_name(folder.name)
writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
writer.add_add_bos_token(False)
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
for name, tensor in load_file(folder / "model.safetensors").items():
    tensor = tensor.astype(np.float32)
    if heads := rotated.get(name.split(".")[-2]):
        # Transformers keeps the two halves of each rotary pair apart; llama.cpp keeps them side by side.
        tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(tensor, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
