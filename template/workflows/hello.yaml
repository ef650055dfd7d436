# yaml-language-server: $schema=../../dist/schemas/workflow.json
name: hello
description: Drafts a greeting, waits for a person, and sends it.
inputs:
  name: { type: string, default: Ada }
steps:
  draft:
    again: review.revise
    agent: writer
    prompt: |
      Write a greeting for ${inputs.name}.
      ${feedback == "" ? "" : "Feedback to act on: " + feedback}
  review:
    ask: Send this greeting?
    show: ${steps.draft}
    actions: [send, revise]
  send:
    after: review.send
    call: send_greeting
    with: { to: "${inputs.name}", text: "${steps.draft}" }
