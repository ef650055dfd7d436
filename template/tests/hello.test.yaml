# yaml-language-server: $schema=../../dist/schemas/cases.json
# `holdfast test` runs these with no model, and with a stub in place of the tool.
workflow: hello
inputs: { name: Grace }
replies:
  - { match: Shorter, text: Hi Grace! }
  - { text: "Hello Grace, and welcome aboard!" }
tools:
  send_greeting: { result: { sent: true } }

cases:
  - name: nothing is sent until a person says so
    status: waiting
    expect: calls.send_greeting.size() == 0

  - name: the revised draft is the one that is sent
    when_waiting:
      - answer: { action: revise, text: Shorter }
      - answer: send
    expect: 'calls.send_greeting == [{"to": "Grace", "text": "Hi Grace!"}]'
