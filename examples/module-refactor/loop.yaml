# Refactor one module: analyse it, rewrite it, and hold it to its tests and lint
task: Split shippingCost in src/shipping.js into small functions and a table of rates, without changing any result
workspace:
  protect: [test/**, lint.js, package.json]
roles:
  - name: analyzer
    model: medium
    tools: [read_file, search_code, parse_ast]
    prompt: Say what is repeated or tangled, by file and line, and which edge cases a rewrite must keep.
  - name: refactorer
    model: large
    tools: [read_file, write_file, edit_file, run_test, lint]
    prompt: Change the structure and nothing else. Run the tests and the lint before you answer.
  - name: validator
    model: medium
    tools: [read_file, run_test, lint]
    guard: true
    checklist:
      - Exported names and their arguments are unchanged
      - Each rate is written once
      - Every new name says what the thing is for
loop: { type: review, max_rounds: 5, exit_condition: validator_pass }
