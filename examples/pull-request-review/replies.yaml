# A stand-in for a model. Each call takes the first entry whose `match` and `turn` fit.
- match: The maintainer asks
  text: Please pass the id to findOrder's query as a parameter, and add a test.
- match: "Findings:"
  text: Thank you for this. findOrder puts its id straight into SQL, which allows injection. It also has no test yet.

- match: security faults
  turn: 0
  calls: [{ tool: forge.read_file, args: { path: src/orders.js } }]
- match: security faults
  json: { findings: [{ path: src/orders.js, problem: The id goes into SQL as it is. }] }

- match: no test covers
  turn: 0
  calls: [{ tool: forge.read_file, args: { path: test/orders.test.js } }]
- match: no test covers
  json: { findings: [{ path: test/orders.test.js, problem: The test of findOrder is only a todo. }] }
