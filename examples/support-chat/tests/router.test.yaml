user: customer-1
session: chat
inputs: { message: Please refund my teapot. }
replies: replies.yaml
tools:
  list_orders: { result: [{ id: A-1, item: Teapot, total: 41 }] }
  refund_order: { result: Refunded A-1 }

cases:
  - name: a question about an order goes to the orders agent
    inputs: { message: Where is my order? }
    output: Your teapot, order A-1, has been delivered.

  - name: a question about a return is answered from the handbook
    inputs: { message: Can I return opened tea? }
    tools:
      recall: { result: [{ text: Opened tea cannot be returned., source: handbook/returns.md, line: 1 }] }
    expect: output.contains("handbook/returns.md:1")

  - name: a refund waits for finance, and the customer cannot approve it
    when_waiting:
      - { answer: approve, as: customer-1, refused: not_approver }
      - expect: calls.refund_order == []
      - { answer: approve, as: finance }
    output: Your refund is on its way.

  - name: a refund that finance rejects is not paid
    when_waiting:
      - { answer: reject, as: finance }
    expect:
      - calls.refund_order == []
      - output.contains("not approved")

  - name: nor is one that nobody looks at
    when_waiting:
      - advance: 2d
    expect: calls.refund_order == []
