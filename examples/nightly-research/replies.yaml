# A stand-in for a model. Each call takes the first entry whose `match` and `turn` fit.

# The writer, polishing
- match: Polish this brief. It gives no recommendation
  text: Sample black rose 20% to 3.60 while its port is closed. We have six weeks of stock, so wait before buying.
- match: Polish this brief
  text: Sample black rose 20% to 3.60 while its port is closed.

# The team
- match: Write the first draft
  text: Sample black went from 3.00 to 3.60. Its port is closed for repairs. We hold six weeks of stock.
- match: Find the largest
  text: "From the vendor: Sample black rose 20%, and Sample green 2%."
- match: Search our notes
  turn: 0
  calls: [{ tool: grep, args: { pattern: Sample black } }]
- match: port that ships
  text: "From supply.md: the port of Sample black is closed, and our stock lasts six weeks."

# The judge
- match: wait before buying
  json: { choice: stop, reason: It has figures and a recommendation. }
- json: { choice: continue, reason: It gives no recommendation. }
