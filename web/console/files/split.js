// Cuts a file between tuples, without decoding it: every byte reaches the server as it is.

import { dsvFormat } from "d3-dsv";
import { size } from "../core/format.js";
import { bytesOf, separators } from "./format.js";

/** @typedef {{body: Blob, end: number, lineOffset: number}} Piece `end` is in the file, and `lineOffset` turns the body's lines into the file's. */

/**
 * @typedef {object} Cutter
 * @property {(bytes: Uint8Array, isFirst: boolean) => number} cut Returns the length of the whole tuples at the start of the bytes.
 * @property {Uint8Array<ArrayBuffer>} [opening] Starts each piece but the first.
 * @property {string} [closing] Takes the place of the last byte of each piece but the last.
 */

const [lf, cr, space, quote, comma, backslash, openArray, closeArray, openObject, closeObject] = new TextEncoder().encode('\n\r ",\\[]{}');
const largestPreamble = 1 << 16;

/**
 * Yields bodies that together hold each tuple of a file once. The same file always gives the same ones.
 * @param {Blob} file
 * @param {import("./format.js").Format} format
 * @param {Field[]} fields the source's, by which a CSV's header is found
 * @param {number} limit the most bytes of the file in a piece
 * @returns {AsyncGenerator<Piece>}
 */
export async function* piecesOf(file, format, fields, limit) {
  if (file.size <= limit) return yield { body: file, end: file.size, lineOffset: 0 };
  const head = await bytesOf(file.slice(0, largestPreamble));
  // The marks of UTF-16 start with bytes that UTF-8 never has.
  if (head[0] >= 0xfe) throw new Error(`A file of more than ${size(limit)} cannot be UTF-16: save it as UTF-8.`);
  const { cut, opening = new Uint8Array(), closing = "" } = cutterOf(head, format, fields);
  for (let start = 0, lines = 0; start < file.size; ) {
    const bytes = await bytesOf(file.slice(start, start + limit));
    const isLast = start + limit >= file.size;
    const length = isLast ? bytes.length : cut(bytes, start === 0);
    if (!length) throw new Error(`No tuple ends within ${size(limit)} of line ${lines + 1}. Is the format right, and is each quote closed?`);
    const [before, after] = [start ? opening : new Uint8Array(), isLast ? "" : closing];
    const body = new Blob([before, bytes.subarray(0, length - after.length), after]);
    yield { body, end: start + length, lineOffset: lines - countLines(before) };
    start += length;
    lines += countLines(bytes.subarray(0, length));
  }
}

/** @param {Uint8Array<ArrayBuffer>} head @param {import("./format.js").Format} format @param {Field[]} fields @returns {Cutter} */
function cutterOf(head, format, fields) {
  if (format === "text") return { cut: (bytes) => bytes.findLastIndex((_, i) => endsLine(bytes, i)) + 1 };
  if (format === "csv") return csvCutter(head, fields);
  if (!/^\s*\[/.test(new TextDecoder().decode(head))) return { cut: cutObjects };
  return { cut: (bytes, isFirst) => cutNested(bytes, isFirst ? 0 : 1, comma, 1), opening: Uint8Array.of(openArray), closing: "]" };
}

/** @param {Uint8Array} bytes @param {number} i */
const endsLine = (bytes, i) => bytes[i] === lf || (bytes[i] === cr && i + 1 < bytes.length && bytes[i + 1] !== lf);

/** @param {Uint8Array} bytes */
function countLines(bytes) {
  let lines = 0;
  for (let i = 0; i < bytes.length; i++) if (bytes[i] === lf || (bytes[i] === cr && bytes[i + 1] !== lf)) lines++;
  return lines;
}

/**
 * Cuts after the last `mark` that is in no string and leaves the nesting at `level`.
 * @param {Uint8Array} bytes @param {number} depth the nesting at the start @param {number} mark @param {number} level
 */
function cutNested(bytes, depth, mark, level) {
  let length = 0;
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === quote) for (i++; i < bytes.length && bytes[i] !== quote; ) i += bytes[i] === backslash ? 2 : 1;
    else if (byte === openArray || byte === openObject) depth++;
    else if (byte === closeArray || byte === closeObject) depth--;
    if (byte === mark && depth === level) length = i + 1;
  }
  return length;
}

/**
 * A line that ends in } and one that starts with { are two objects, whatever malformed line came before them.
 * @param {Uint8Array} bytes
 */
function cutObjects(bytes) {
  for (let i = bytes.length - 1; i > 0; i--) {
    if (bytes[i] !== openObject || !endsLine(bytes, i - 1)) continue;
    if (bytes.subarray(0, i).findLast((byte) => byte > space) === closeObject) return i;
  }
  return cutNested(bytes, 0, closeObject, 0);
}

/**
 * Yields where each row ends. A quote opens only at the start of a cell.
 * @param {Uint8Array} bytes @param {string} separator
 */
function* rowEnds(bytes, separator) {
  const between = separator.charCodeAt(0);
  let [quoted, mayOpen] = [false, true];
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (quoted) quoted = byte !== quote;
    else if (byte === quote) quoted = mayOpen;
    else if (endsLine(bytes, i)) {
      mayOpen = true;
      yield i + 1;
    } else if (byte !== space) mayOpen = byte === between;
  }
}

/**
 * Each piece starts as the file does, as far as the end of its header: the first row that names every required field.
 * @param {Uint8Array<ArrayBuffer>} head @param {Field[]} fields @returns {Cutter}
 */
function csvCutter(head, fields) {
  const headers = separators.flatMap((separator) => headerOf(head, separator, fields) ?? []);
  const [header] = headers.sort((a, b) => a.end - b.end || b.columns - a.columns);
  if (!header) throw new Error(`The file has no header row that names the fields ${fields.map(({ name }) => name).join(", ")}.`);
  return { opening: head.subarray(0, header.end), cut: (bytes) => [...rowEnds(bytes, header.separator)].at(-1) ?? 0 };
}

/** @param {Uint8Array} head @param {string} separator @param {Field[]} fields */
function headerOf(head, separator, fields) {
  let start = 0;
  for (const end of rowEnds(head, separator)) {
    const row = new TextDecoder().decode(head.subarray(start, end));
    const [cells = []] = dsvFormat(separator).parseRows(row);
    const names = cells.map((cell) => cell.trim().replace(/^"(.*)"$/, "$1").toLowerCase());
    const isNamed = (/** @type {Field} */ { name }) => names.includes(name.trim().toLowerCase());
    const isHeader = fields.some(isNamed) && fields.every((field) => !field.required || isNamed(field));
    if (isHeader) return { end, separator, columns: Math.min(cells.length, row.split(separator).length) };
    start = end;
  }
}
