workflow: refunds
replies: replies.yaml
# Looking an order up is harmless, so it really runs. Paying is not.
allow: [look_up_order]
tools:
  issue_refund: { result: { refunded: true } }

cases:
  - name: a small refund is paid at once
    inputs:
      tickets: [{ id: T-1, text: Order A-1017 arrived broken. Please refund it. }]
    expect:
      - 'calls.issue_refund == [{"order": "A-1017", "amount": 4900}]'
      - output[0].reply.contains("refunded")

  - name: a large refund waits for finance
    inputs: &large
      tickets: [{ id: T-2, text: We cancelled order A-1042 in March and still want our money back. }]
    when_waiting:
      - expect: calls.issue_refund.size() == 0
      - { answer: approve, as: support, refused: not_approver }
      - { answer: approve, as: finance }
    expect: calls.issue_refund[0].amount == 41000

  - name: a refund that finance rejects is not paid
    inputs: *large
    when_waiting:
      - { answer: { action: reject, text: Already refunded by hand. }, as: finance }
    expect:
      - calls.issue_refund.size() == 0
      - output[0].reply.contains("not approved")

  - name: a refund that nobody approves in two days is not paid
    inputs: *large
    replies:
      - { match: Nobody answered, text: We will come back to you. }
    when_waiting:
      - advance: 2d
    expect: calls.issue_refund.size() == 0

  - name: a question gets an answer, and no refund
    inputs:
      tickets: [{ id: T-3, text: Do you ship to Norway? }]
    expect:
      - steps["handled[0]/triage"] == "other"
      - calls.look_up_order.size() == 0
