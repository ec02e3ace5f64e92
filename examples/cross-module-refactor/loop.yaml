# Change an API across modules: an orchestrator directs a team with tiered models and a cached tool
task: Make src/store.js return promises in place of taking callbacks, and update every module that uses it
modules: [tools.js]
workspace:
  protect: [test/**, lint.js, package.json, tools.js]
models: # Named by LOOP_MODEL_SMALL, LOOP_MODEL_MEDIUM and LOOP_MODEL_LARGE, else by LOOP_MODEL
  small: { escalate_to: medium }
  medium: { escalate_to: large }
  large: { fallback: medium }
roles:
  - name: orchestrator
    model: medium
    prompt: Have the callers mapped before any change. Call the validator once the code and the notes are done.
  - name: mapper
    description: Lists the files and lines that a change will touch. Changes nothing
    model: small
    tools: [find_importers, read_file, search_code]
  - name: refactorer
    description: Changes a module and its callers
    model: large
    tools: [find_importers, read_file, write_file, edit_file, run_test, lint]
    prompt: Change the module first, then each caller. Leave no wrapper for the old API.
  - name: documenter
    description: Brings API.md up to date with the code
    model: small
    tools: [read_file, write_file]
  - name: validator
    model: medium
    tools: [read_file, find_importers, run_test, lint]
    guard: true
    checklist:
      - No caller uses the old API
      - Errors reach the caller as they did before
      - API.md describes the code as it now is
loop: { type: review, max_rounds: 8, exit_condition: validator_pass }
limits: { max_tokens: 1000000 }
