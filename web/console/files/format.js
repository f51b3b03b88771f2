/** @typedef {"json" | "csv" | "text"} Format */

/** @type {Record<Format, {label: string, type: string}>} */
export const formats = {
  json: { label: "JSON or NDJSON", type: "application/json" },
  csv: { label: "CSV or TSV", type: "text/csv" },
  text: { label: "Text, a tuple a line", type: "text/plain" },
};

/**
 * Tells a file's format by its name.
 * @param {File} file
 * @returns {Format | undefined}
 */
export function formatByName({ name }) {
  if (/\.(nd|geo)?jsonl?$/i.test(name)) return "json";
  if (/\.[ct]sv$/i.test(name)) return "csv";
}

/**
 * Guesses a format from how the text starts.
 * @param {string} text
 * @param {boolean} mayBeText
 * @returns {Format}
 */
export function formatByText(text, mayBeText) {
  if (/^\s*(\{|\[\s*[{\]])/.test(text)) return "json";
  return mayBeText ? "text" : "csv";
}

/**
 * The encoding that a byte-order mark names, or else UTF-8.
 * @param {Uint8Array} bytes
 */
export function encodingOf([first, second]) {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** @param {Blob} blob */
export const bytesOf = async (blob) => new Uint8Array(await blob.arrayBuffer());

/** @param {Blob} blob */
export async function decode(blob) {
  const bytes = await bytesOf(blob);
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

export const separators = [",", ";", "\t", "|"];
