description: Reads a folder of invoices, pays those that match an order, and reports on every file.
inputs:
  folder: { type: string, default: inbox }
steps:
  files:
    call: glob
    with: { path: "${inputs.folder}", pattern: "*.[pP][dD][fF]" }

  handled:
    each: steps.files
    as: file
    steps:
      invoice:
        agent: reader
        prompt: Read the invoice ${file}.
        attach: ${file}
        on_error: continue
      settled:
        after: invoice
        workflow: settle
        with: { invoice: "${steps.invoice}", claim: "${run.id} ${file}" }
    output:
      file: ${file}
      supplier: ${get(steps.invoice, "supplier")}
      total: ${get(steps.invoice, "total")}
      status: '${errors.invoice == null ? steps.settled : "unreadable"}'
      note: ${get(errors.invoice, "message")}

  report:
    call: write_table
    with:
      path: reports/${run.id}.csv
      rows: ${steps.handled}
      columns: [file, supplier, total, status, note]
