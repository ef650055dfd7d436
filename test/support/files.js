import { crc32, deflateSync } from "node:zlib";

/** A picture of one colour, which any decoder takes. */
export function png(size = 8, colour = [200, 60, 40]) {
  const chunk = (type, data) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([number(data.length), body, number(crc32(body))]);
  };
  const row = [0, ...Array(size).fill(colour).flat()];
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", Buffer.concat([number(size), number(size), Buffer.from([8, 2, 0, 0, 0])])),
    chunk("IDAT", deflateSync(Buffer.from(Array(size).fill(row).flat()))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

function number(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
