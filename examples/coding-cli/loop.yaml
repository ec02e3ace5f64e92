# Run a coding agent's CLI again and again until the tests pass
task: Implement parseRanges in src/ranges.js as its comment describes
workspace:
  protect: [test/**, package.json]
roles:
  - name: coder
    command: [claude, --print, --permission-mode, acceptEdits]
    sandbox: { network: true, env: [ANTHROPIC_API_KEY] }
  - name: validator
    checks: [npm test]
    guard: true
loop: { type: review, max_rounds: 5, exit_condition: validator_pass }
limits: { role_timeout: 15m }
