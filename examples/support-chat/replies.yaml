# A stand-in for a model. Each call takes the first entry that fits it; `last` looks only at the newest message.
- { match: front desk, json: { choice: orders, reason: No money is asked for. } }

# The policies agent
- { match: its handbook, last: Opened tea cannot, text: "No, opened tea cannot be returned. [handbook/returns.md:1]" }
- { match: its handbook, text: Our handbook does not say. }

# The refunds agent
- { last: Refunded, text: Your refund is on its way. }
- { last: rejected the call, text: "We are sorry, but this refund was not approved." }
- { last: Nobody answered, text: "We are sorry, but nobody has looked at this refund yet." }
- { last: has no order, text: That order is not one of yours. }
- { last: refund, turn: 0, calls: [{ tool: refund_order, args: { order: A-1, total: 41 } }] }

# The orders agent
- { last: I prefer, turn: 0, calls: [{ tool: remember, args: { text: Likes oolong tea } }] }
- { last: Likes oolong, turn: 0, text: "You like oolong, so try our new one." }
- { last: tea should, turn: 0, text: Our green tea is a good place to start. }
- { turn: 0, calls: [{ tool: list_orders }] }
- { last: Teapot, text: "Your teapot, order A-1, has been delivered." }
- { last: Green tea, text: "Your green tea, order B-2, has been delivered." }
- { text: I will remember that. }
