description: Pays one invoice if it matches an order that is still open, and says what became of it.
inputs:
  invoice: object
  claim: { type: string, description: Tells this invoice from any other copy of it. }
steps:
  cents:
    value: ${round(inputs.invoice.total * 100)}
  found:
    call: sql
    with:
      query: SELECT supplier, cents, currency FROM orders WHERE number = ?
      params: ["${inputs.invoice.order}"]
  order:
    value: ${get(steps.found.rows, 0)}

  verdict:
    route: ${steps.order}
    to: [matched, no_order, wrong_supplier, wrong_amount]
    rules:
      - { if: steps.order == null, to: no_order }
      - { if: steps.order.supplier.lowerAscii() != inputs.invoice.supplier.lowerAscii(), to: wrong_supplier }
      - { if: steps.order.cents != steps.cents || steps.order.currency != inputs.invoice.currency, to: wrong_amount }
    default: matched

  # One statement both tests and takes the order, so of two copies of an invoice only one is paid.
  claimed:
    after: verdict.matched
    call: sql
    idempotent: true
    with:
      write: true
      query: UPDATE orders SET claim = :claim WHERE number = :order AND coalesce(claim, :claim) = :claim
      params: { order: "${inputs.invoice.order}", claim: "${inputs.claim}" }

  # The payee and the amount come from our own books, not from the model.
  paid:
    after: claimed
    if: steps.claimed.changed == 1
    call: pay_supplier
    with:
      supplier: ${steps.order.supplier}
      cents: ${steps.order.cents}
      currency: ${steps.order.currency}
      reference: ${inputs.invoice.number}
    wait:
      when: args.cents > 1000000
      reason: A payment of more than 10 000 needs two people.
      show:
        invoice: ${inputs.invoice.number}
        purchase_order: ${inputs.invoice.order}
        checked: The supplier, the amount and the currency match the order.
      approvers: [finance]
      quorum: 2
      remind: 1d
      timeout: 1w
    on_error: continue

  # Only a payment that certainly did not happen opens the order again.
  released:
    after: paid.failed
    if: errors.paid.code in ["rejected", "expired"]
    call: sql
    idempotent: true
    with:
      write: true
      query: UPDATE orders SET claim = NULL WHERE claim = ?
      params: ["${inputs.claim}"]

output: >-
  ${steps.verdict != "matched" ? steps.verdict
  : steps.claimed.changed == 0 ? "duplicate"
  : errors.paid != null ? errors.paid.code
  : "paid"}
