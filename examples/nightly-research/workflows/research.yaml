description: Orders the day's prices, has a team write them up, and polishes the brief until a judge passes it.
inputs:
  topic: { type: string, default: tea prices }

triggers:
  nightly: { cron: 0 2 * * *, timezone: Europe/London }

steps:
  callback:
    call: callback_url
    with: { correlation: "export:${run.id}", expires: 1d }
  ordered:
    call: order_export
    with: { topic: "${inputs.topic}", callback: "${steps.callback}" }
    retry: { times: 4, delay: 1m }

  # The run holds no memory while it waits. A callback that comes before the question is kept for it.
  delivery:
    after: ordered
    ask: Waiting for the vendor's prices.
    actions: []
    schema:
      type: object
      required: [prices]
      properties: { prices: { type: array } }
    correlation: export:${run.id}
    timeout: 4h

  findings:
    team: "A morning brief on ${inputs.topic}. The vendor's data: ${steps.delivery.value.prices}"
    agents: [analyst, writer]
    task_retry: 2
    tasks:
      moves: { agent: analyst, prompt: Find the largest price moves. }
      background: { agent: analyst, prompt: Search our notes for what could explain a move. }
      draft: { agent: writer, prompt: Write the first draft., after: [moves, background] }

  brief:
    loop: 3
    until: { judge: "It is under 100 words, gives figures, and ends with one recommendation." }
    steps:
      polished:
        agent: writer
        prompt: |
          Polish this brief. ${feedback}

          ${index == 0 ? steps.findings : last.polished}

  saved:
    call: write_file
    with: { path: "briefs/${run.started_at.substring(0, 10)}.md", content: "${steps.brief}\n" }

output: ${steps.brief}
