# A stand-in for a model. Each call takes the first entry whose `match` and `turn` fit.
- { match: rejected the call, text: "We are sorry, but this refund was not approved." }

- { match: Settle this ticket. Order A-1017, turn: 0, calls: [{ tool: look_up_order, args: { order: A-1017 } }] }
- { match: A-1017, turn: 1, calls: [{ tool: issue_refund, args: { order: A-1017, amount: 4900 } }] }
- { match: A-1017, turn: 2, text: "We have refunded order A-1017 in full." }

- { match: Settle this ticket. We cancelled, turn: 0, calls: [{ tool: look_up_order, args: { order: A-1042 } }] }
- { match: A-1042, turn: 1, calls: [{ tool: issue_refund, args: { order: A-1042, amount: 41000 } }] }
- { match: A-1042, turn: 2, text: "Your refund for order A-1042 is on its way." }

- { match: Draft a short answer, text: "Yes, we ship to Norway." }

# What is left is triage.
- { match: order A-, text: refund }
- { match: Order A-, text: refund }
- { text: other }
