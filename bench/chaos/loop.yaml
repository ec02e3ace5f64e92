# Each task makes three model calls and one external effect. The ledger plays the model and takes the payments.
name: chaos
modules: [tools.js]
approvals: { allow: [charge] }
roles:
  - { name: cashier, model: large, tools: [charge, lookup] }
  - { name: validator, model: large }
loop: { type: review }
limits: { lease: 2s }
