// How people and spreadsheets spell numbers, dates and truth. Each reader gives undefined for what is not its kind.

export type Decimal = "." | ",";
export type DateOrder = "dmy" | "mdy";
export type DateSystem = 1900 | 1904;

/** A double holds no more digits than this exactly. Anything longer is an id. */
const MOST_DIGITS = 15;

/** Most numbers are spelled so, and need none of the work below. */
const PLAIN: Readonly<Record<Decimal, RegExp>> = {
  ".": /^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?$/,
  ",": /^-?(?:0|[1-9]\d{0,14})(?:,\d+)?$/,
};

const NUMBERS: Readonly<Record<Decimal, RegExp>> = {
  ".": /^[-−]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,2}(?:[\u00a0\u202f'’]\d{3})+|[1-9]\d{0,2}(?: \d{3})+(?=\.))(?:\.\d+)?$/,
  ",": /^[-−]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:\.\d{3})+|[1-9]\d{0,2}(?:[\u00a0\u202f'’]\d{3})+|[1-9]\d{0,2}(?: \d{3})+(?=,))(?:,\d+)?$/,
};

/** Leading zeros, a leading plus and long runs of digits mark a code or a phone number, and are not numbers. */
function readNumber(cell: string, decimal: Decimal): number | undefined {
  if (cell.length > 40) return undefined;
  if (PLAIN[decimal].test(cell)) return Number(decimal === "." ? cell : cell.replace(",", ".")) + 0;
  if (/^-?\d(?:[.,]\d+)?e[-+]\d{1,3}$/i.test(cell)) {
    // This is also what a spreadsheet leaves of a long id, and no number should be made of that.
    const value = Number(cell.replace(decimal, "."));
    return Math.abs(value) < 1e11 ? value + 0 : undefined;
  }
  if (!NUMBERS[decimal].test(cell)) return undefined;
  const plain = decimal === "." ? cell.replace(/[^\d.]/g, "") : cell.replace(/[^\d,]/g, "").replace(",", ".");
  const point = plain.indexOf(".");
  if ((point < 0 ? plain.length : point) > MOST_DIGITS) return undefined;
  return (/^\d/.test(cell) ? Number(plain) : -Number(plain)) + 0;
}

/** A number as accounts show it: with this currency sign, wide digits, or brackets or a last minus for a negative. */
export function readAmount(cell: string, decimal: Decimal, currency: string | undefined): number | undefined {
  const plain = readNumber(cell, decimal);
  if (plain !== undefined || cell.length > 40) return plain;
  const narrow = cell.replace(/[０-９．，－]/g, (wide) => wide.normalize("NFKC"));
  const bare = currency === undefined ? narrow : narrow.replace(currency, "").trim();
  return readNumber(bare.replace(/^\((.*)\)$|^(.*\d)-$/, "-$1$2").replace(/^-\s+/, "-"), decimal);
}

/** For a column that is declared to be numbers: also with any currency sign, a plus or padding zeros. */
export function readDeclared(cell: string, decimal: Decimal): number | undefined {
  const plain = readNumber(cell, decimal);
  if (plain !== undefined) return plain;
  const bare = cell.replace(/\p{Sc}|\s|^\+/gu, "");
  return readAmount(bare.replace(/^(-?)0+(?=\d)/, "$1"), decimal, undefined);
}

/** What people type for "no value" among numbers or dates. Among text it is text. */
export function isPlaceholder(cell: string): boolean {
  return cell.length < 5 && /^(#?n\/a|na|nan|null|[-–—])$/i.test(cell);
}

/** What a spreadsheet leaves where a formula failed, or a column was too narrow. */
export function isSheetError(cell: string): boolean {
  return cell[0] === "#" && /^#(?:(?:DIV\/0|REF|VALUE|NUM|NULL|SPILL|CALC|ERROR)!|NAME\?|##+)$/.test(cell);
}

export function readBoolean(cell: string): boolean | undefined {
  return /^(true|false)$/i.test(cell) ? cell.length === 4 : undefined;
}

const MONTHS = "january february march april may june july august september october november december".split(" ");

function monthOf(name: string): number {
  return MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1;
}

/** Already as it is given, and a day that its month has in every year. */
const PLAIN_DATE =
  /^(?:19|20)\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)$/;

/** A date as YYYY-MM-DD. A two-digit year is not read: its century is a guess, and so is which part it is. */
export function readDate(cell: string, order: DateOrder): string | undefined {
  if (PLAIN_DATE.test(cell)) return cell;
  let parts = /^(\d{4})([-/.])(\d\d?)\2(\d\d?)$/.exec(cell);
  if (parts) return isoDate(Number(parts[1]), Number(parts[3]), Number(parts[4]));
  parts = /^(\d\d?)([-/.])(\d\d?)\2(\d{4})$/.exec(cell);
  if (parts) {
    // No country writes the month first with dots.
    const dayFirst = order === "dmy" || parts[2] === ".";
    return isoDate(Number(parts[4]), Number(parts[dayFirst ? 3 : 1]), Number(parts[dayFirst ? 1 : 3]));
  }
  parts = /^(\d\d?)(?:st|nd|rd|th)?[- ]([a-z]{3,9})\.?,?[- ](\d{4})$/i.exec(cell);
  if (parts) return isoDate(Number(parts[3]), monthOf(parts[2] ?? ""), Number(parts[1]));
  parts = /^([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})$/i.exec(cell);
  return parts ? isoDate(Number(parts[3]), monthOf(parts[1] ?? ""), Number(parts[2])) : undefined;
}

/** What a spreadsheet saves of a date that has lost its format: days from 1900 or 1904. It has five digits, so a year is not one. */
export function readSerialDate(cell: string, system: DateSystem = 1900): string | undefined {
  const days = Number(/^([1-9]\d{4})(?:[.,]0+)?$/.exec(cell)?.[1]);
  const date = system === 1904 ? Date.UTC(1904, 0, 1 + days) : Date.UTC(1899, 11, 30 + days);
  return days <= 73_050 ? new Date(date).toISOString().slice(0, 10) : undefined;
}

const DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

function isoDate(year: number, month: number, day: number): string | undefined {
  const leap = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  if (year < 1600 || year > 2400 || day < 1 || day > (DAYS[month - 1] ?? 0) + (leap ? 1 : 0)) return undefined;
  return `${year}-${month < 10 ? "0" : ""}${month}-${day < 10 ? "0" : ""}${day}`;
}

/** What makes a spreadsheet run a cell. */
const FORMULA = /^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

/** Text that a spreadsheet shows and does not run. `unguarded` undoes it. */
export function guarded(text: string): string {
  return FORMULA.test(text) && !/^-\d+(\.\d+)?$/.test(text) ? `'${text}` : text;
}

export function unguarded(cell: string): string {
  if (cell.startsWith("'")) return FORMULA.test(cell) ? cell.slice(1) : cell;
  // How exports keep a spreadsheet from dropping leading zeros.
  return cell.startsWith('="') ? cell.replace(/^="([^"]*)"$/, "$1") : cell;
}
