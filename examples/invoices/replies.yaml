# A stand-in for a model. It cannot read a PDF, so it goes by the name of the file.
- match: paper.pdf
  json: { number: P-17, supplier: Sample Paper Ltd, order: PO-1001, currency: EUR, total: 480 }
- match: servers.pdf
  json: { number: S-204, supplier: Sample Servers Ltd, order: PO-1002, currency: EUR, total: 41000 }
- match: chairs.pdf
  json: { number: C-9, supplier: Sample Chairs Ltd, order: PO-1003, currency: EUR, total: 2900 }
- match: coffee.pdf
  json: { number: K-55, supplier: Sample Coffee Ltd, order: PO-9999, currency: EUR, total: 75.5 }
