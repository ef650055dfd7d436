inputs:
  claim: the first copy
  invoice: &invoice { number: S-204, supplier: Sample Servers Ltd, order: PO-1002, currency: EUR, total: 41000 }
tools:
  pay_supplier: { result: null }
  sql:
    - &order
      path: found
      result: { rows: [{ supplier: Sample Servers Ltd, cents: 4100000, currency: EUR }], changed: 0 }
    - result: { rows: [], changed: 1 }

cases:
  - name: a large payment needs two different people from finance
    when_waiting:
      - { answer: approve, as: buyer, refused: not_approver }
      - { answer: approve, as: controller }
      - { answer: approve, as: controller, refused: already_answered }
      - expect: calls.pay_supplier == []
      - { answer: approve, as: treasurer }
    output: paid
    expect: calls.pay_supplier.map(call, call.cents) == [4100000]

  - name: one rejection stops it, and opens the order again
    when_waiting:
      - { answer: approve, as: controller }
      - { answer: reject, as: treasurer }
    output: rejected
    expect: ["calls.pay_supplier == []", '"released" in ran']

  - name: so does a week with no answer
    when_waiting:
      - advance: 1w
    output: expired
    expect: ["calls.pay_supplier == []", '"released" in ran']

  - name: a payment that fails at the bank keeps its order, since the money may have left
    tools: { pay_supplier: { error: { code: bank_error, message: The bank hung up. } } }
    when_waiting:
      - { answer: approve, as: controller }
      - { answer: approve, as: treasurer }
    output: bank_error
    expect: '!("released" in ran)'

  - name: a second copy of an invoice is not paid
    tools: { sql: [*order, { result: { rows: [], changed: 0 } }] }
    output: duplicate

  - name: a total that is a cent off is not paid
    inputs: { invoice: { <<: *invoice, total: 41000.01 } }
    output: wrong_amount

  - name: nor is another supplier that quotes our order
    inputs: { invoice: { <<: *invoice, supplier: Sample Impostor Ltd } }
    output: wrong_supplier

  - name: nor is an order that we never placed
    tools: { sql: { result: { rows: [], changed: 0 } } }
    output: no_order
