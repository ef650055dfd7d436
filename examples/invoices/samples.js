import { mkdirSync, writeFileSync } from "node:fs";

const invoice = (number, supplier, order, total) =>
  pdf([supplier, `Invoice ${number}`, `Your order: ${order}`, `Total due: EUR ${total}`]);

export function write_invoices() {
  const files = {
    "1-paper.pdf": invoice("P-17", "Sample Paper Ltd", "PO-1001", "480.00"),
    "2-servers.pdf": invoice("S-204", "Sample Servers Ltd", "PO-1002", "41,000.00"),
    "3-chairs.pdf": invoice("C-9", "Sample Chairs Ltd", "PO-1003", "2,900.00"),
    "4-coffee.pdf": invoice("K-55", "Sample Coffee Ltd", "PO-9999", "75.50"),
    "5-scan.pdf": "The scanner jammed.",
  };
  const inbox = new URL("inbox/", import.meta.url);
  mkdirSync(inbox, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(new URL(name, inbox), content);
  return Object.keys(files);
}

/** One A4 page of plain ASCII lines. */
function pdf(lines) {
  const text = `BT /F1 14 Tf 24 TL 72 790 Td ${lines.map((line) => `(${line}) '`).join(" ")} ET`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
    `<< /Length ${text.length} >>\nstream\n${text}\nendstream`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
  ];
  let body = "%PDF-1.4\n";
  let index = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [n, object] of objects.entries()) {
    index += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${n + 1} 0 obj\n${object}\nendobj\n`;
  }
  return `${body}${index}trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${body.length}\n%%EOF\n`;
}
