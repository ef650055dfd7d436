# The step `triage` of workflows/refunds.yaml, alone.
inputs: { text: string }
steps:
  triage:
    route: ${inputs.text}
    instructions: You are a classifier. Do not answer the ticket. Say what it asks for, then choose the outcome that fits.
    to:
      refund: Wants money back
      other: Anything else
