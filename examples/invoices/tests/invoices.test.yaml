# `attach` reads real files, even in a case. holdfast.yaml serves as one that is not a PDF.
replies:
  - json: { number: P-17, supplier: Sample Paper Ltd, order: null, currency: EUR, total: 480 }
tools:
  glob: { result: [holdfast.yaml, tests/invoice.pdf] }
  sql: { result: { rows: [], changed: 0 } }
  write_table: { result: { path: report.csv, rows: 2 } }

cases:
  - name: an unreadable file is reported, and does not stop the next
    expect: calls.write_table[0].rows.map(row, row.status) == ["unreadable", "no_order"]
