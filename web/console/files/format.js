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


/** @param {Blob} blob */
export const bytesOf = async (blob) => new Uint8Array(await blob.arrayBuffer());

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

export const separators = [",", ";", "\t", "|"];
