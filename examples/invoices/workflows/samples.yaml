description: Makes the sample invoices and the table of orders.
functions: ../samples.js
steps:
  table:
    call: sql
    with:
      write: true
      query: >-
        CREATE TABLE IF NOT EXISTS orders
        (number TEXT PRIMARY KEY, supplier TEXT, cents INTEGER, currency TEXT, claim TEXT)
  orders:
    after: table
    call: sql
    with:
      write: true
      query: >-
        INSERT OR IGNORE INTO orders (number, supplier, cents, currency) VALUES
        ('PO-1001', 'Sample Paper Ltd', 48000, 'EUR'),
        ('PO-1002', 'Sample Servers Ltd', 4100000, 'EUR'),
        ('PO-1003', 'Sample Chairs Ltd', 260000, 'EUR')
  invoices:
    call: write_invoices
