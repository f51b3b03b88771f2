// What the console tells the server about a file. Only the server reads one.

import { html } from "../core/html.js";
import { Select } from "../ui/parts.js";

/** @type {Record<Format, [label: string, contentType: string]>} */
const formats = {
  json: ["JSON or NDJSON", "application/json"],
  csv: ["CSV or TSV", "text/csv"],
  text: ["Text, a tuple a line", "text/plain"],
};

/** @type {[charset: string, label: string][]} */
const encodings = [
  ["", "UTF-8"],
  ["windows-1252", "Windows-1252 (Western)"],
  ["windows-1250", "Windows-1250 (Central European)"],
  ["windows-1251", "Windows-1251 (Cyrillic)"],
  ["windows-1253", "Windows-1253 (Greek)"],
  ["windows-1254", "Windows-1254 (Turkish)"],
  ["windows-1255", "Windows-1255 (Hebrew)"],
  ["windows-1256", "Windows-1256 (Arabic)"],
  ["windows-1257", "Windows-1257 (Baltic)"],
  ["windows-1258", "Windows-1258 (Vietnamese)"],
  ["windows-874", "Windows-874 (Thai)"],
  ["macintosh", "Mac OS Roman"],
  ["shift_jis", "Shift JIS (Japanese)"],
  ["euc-jp", "EUC-JP (Japanese)"],
  ["euc-kr", "EUC-KR (Korean)"],
  ["gb18030", "GB 18030 (Simplified Chinese)"],
  ["big5", "Big5 (Traditional Chinese)"],
  ["utf-16le", "UTF-16LE"],
  ["utf-16be", "UTF-16BE"],
];

/** @param {{format: Format, charset?: string}} input */
export const contentTypeOf = ({ format, charset }) => formats[format][1] + (charset ? `; charset=${charset}` : "");

/**
 * The format that is chosen until the user chooses another.
 * @param {string} fileName @param {string} start of the text @param {string[]} fields those that the source takes from a body
 * @returns {Format}
 */
export function likelyFormat(fileName, start, fields) {
  if (/\.(nd|geo)?jsonl?(\.gz|\.zst)?$/i.test(fileName)) return "json";
  if (/\.[ct]sv(\.gz|\.zst)?$/i.test(fileName)) return "csv";
  if (/^\s*(\{|\[\s*[{\]])/.test(start) || !start) return "json";
  return fields.length === 1 && start.split(/[\r\n]/, 1)[0] !== fields[0] ? "text" : "csv";
}

/** @param {{value: Format, onChange: (format: Format) => void}} props */
export const FormatChoice = (props) =>
  html`<${Select} label="Format" options=${Object.entries(formats).map(([format, [label]]) => [format, label])} ...${props} />`;

/** @param {{value: string, onChange: (charset: string) => void}} props */
export const EncodingChoice = (props) => html`<${Select} label="Encoding" options=${encodings} ...${props} />`;

/**
 * Reads text by its byte-order mark, or else as UTF-8. `Blob.text` knows only UTF-8.
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
export function decode(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsText(blob, "utf-8");
  });
}
