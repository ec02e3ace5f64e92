name: digest
task: Sum up the replies that customers were sent in the last day. Name any problem that came up more than once.
modules: [digest.js]
schedules:
  - { name: nightly, cron: 0 2 * * *, timezone: Europe/Berlin }
roles:
  - { name: reporter, model: medium, tools: [list_replies] }
  - { name: mailer }
loop: { type: pipeline }
