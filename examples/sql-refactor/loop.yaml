# Four roles refactor the project in this folder. They work on a private copy: nothing here changes until you apply it.
# The validator runs `npm test` and `npm run lint`, and reads the diff only once both pass.
task: Replace string-built SQL with parameterised queries
roles:
  - { name: orchestrator, model: medium, tools: [dispatch, query_state] }
  - { name: analyzer, model: large, tools: [read_file, search_code, parse_ast] }
  - { name: refactorer, model: large, tools: [read_file, write_file, run_test] }
  - { name: validator, model: medium, tools: [read_file, run_test, lint], guard: true }
loop: { type: review, max_rounds: 5, exit_condition: validator_pass }
