# loop.yaml with one tool renamed. Each deploy changes from one of the two files to the other.
name: chaos
modules: [renamed-tools.js]
approvals: { allow: [charge] }
roles:
  - { name: cashier, model: large, tools: [charge, find] }
  - { name: validator, model: large }
loop: { type: review }
limits: { lease: 2s }
