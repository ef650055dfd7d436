replies: replies.yaml
allow: [grep]
tools:
  callback_url: { result: https://example.com/callback }
  order_export: { result: null }
  write_file: { result: { path: brief.md, bytes: 1 } }

cases:
  - name: the brief is polished until the judge passes it
    when_waiting: &delivered
      - expect: requests == []
      - signal: export:test
        answer: { value: { prices: [{ item: Sample black, yesterday: 3, today: 3.6 }] } }
    expect:
      - output.contains("wait before buying")
      - calls.write_file[0].path == "briefs/2030-01-01.md"

  - name: a brief that never passes is not saved
    replies:
      - { match: Judge whether, json: { choice: continue, reason: Too long. } }
    when_waiting: *delivered
    status: failed
    expect: calls.write_file == []

  - name: a vendor that is down is tried again
    tools: { order_export: [{ error: Unavailable, times: 1 }, { result: null }] }
    when_waiting: *delivered
    expect: size(calls.order_export) == 2

  - name: with no delivery in four hours the run fails, and no model is called
    when_waiting:
      - advance: 4h
    status: failed
    expect: requests == []
