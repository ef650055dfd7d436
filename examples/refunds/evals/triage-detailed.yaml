# The same step, with outcomes that say where the line is.
inputs: { text: string }
steps:
  triage:
    route: ${inputs.text}
    instructions: You are a classifier. Do not answer the ticket. Say what it asks for in five words, then choose the outcome that fits.
    to:
      refund: Asks us to pay money back now, or to reverse a charge
      other: Anything else, such as a replacement, a repair, a complaint, or a question about refunds
