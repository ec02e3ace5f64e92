# A support desk behind an HTTP API: refunds that need approval, a wait for a webhook, and a nightly digest
name: support
modules: [desk.js]
roles:
  - name: clerk
    model: medium
    tools: [list_orders, refund]
    prompt: >-
      The goal is a customer's ticket. Look at their orders. Refund one only if it arrived broken or never came.
      Answer with what you found and what you did.
  - { name: router, kind: orchestrator }
  - name: writer
    model: small
    prompt: Write the customer a short, friendly reply. Say that money is on its way only if a refund has settled.
  - { name: mailer }
loop:
  type: machine
  initial: handle
  states:
    handle: { role: clerk, next: [settle, reply] }
    settle: { wait: refund_settled, timeout: 3d, next: { pass: reply, fail: failed } }
    reply: { role: writer, next: send }
    send: { role: mailer, next: done }
approvals: { require: [refund], timeout: 2d }
limits: { max_tokens: 50000 }
