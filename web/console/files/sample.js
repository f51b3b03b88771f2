import { dsvFormat } from "d3-dsv";
import { parse } from "../core/json.js";
import { decode, formatByName, formatByText, separators } from "./format.js";
import { piecesOf } from "./split.js";

const sampleBytes = 1 << 20;

/**
 * Reads the tuples at the start of a file. A cell of a CSV is text, and a line of text is the field `line`.
 * @param {File} file
 * @returns {Promise<{format: import("./format.js").Format, tuples: Tuple[]}>}
 */
export async function sampleOf(file) {
  const text = await decode(file.slice(0, sampleBytes));
  const format = formatByName(file) ?? formatOfSample(text);
  const isWhole = file.size <= sampleBytes;
  if (format === "json") {
    const { value } = await piecesOf(new Blob([text]), format, [], isWhole ? Infinity : sampleBytes / 4).next();
    return { format, tuples: readableTuples(await value.body.text()) };
  }
  const lines = isWhole ? text : text.slice(0, Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")));
  return { format, tuples: format === "csv" ? tuplesOfCSV(lines) : tuplesOfLines(lines, "line") };
}

/**
 * Text is a table if nearly all of its lines have the same number of cells.
 * @param {string} text
 */
function formatOfSample(text) {
  const { width, share } = tableOf(text);
  return formatByText(text, width < 2 || share < 0.8);
}

/** @param {string} text @param {string} field @returns {Tuple[]} */
export const tuplesOfLines = (text, field) => text.split(/[\r\n]+/).filter(Boolean).map((line) => new Map([[field, line]]));

/**
 * Reads an array of objects, or objects one after another.
 * @param {string} text
 * @returns {Tuple[]}
 */
export function tuplesOfJSON(text) {
  const separated = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\}(?=\s*\{)/g, (found) => (found === "}" ? "}," : found));
  try {
    const values = /** @type {Json[]} */ (parse(`[${separated}]`)).flat();
    if (values.every((value) => value instanceof Map)) return values;
  } catch {
    // The parser's message would quote the text as it was changed here.
  }
  throw new Error("The sample is not valid JSON: it must be objects, in an array or one after another.");
}

/**
 * Passes over the malformed lines of NDJSON, which a push can skip.
 * @param {string} text
 */
function readableTuples(text) {
  const tryToRead = (/** @type {string} */ part) => {
    try {
      return tuplesOfJSON(part);
    } catch {
      return undefined;
    }
  };
  const tuples = tryToRead(text) ?? text.split(/[\r\n]+(?=\{)/).flatMap((line) => tryToRead(line) ?? []);
  return tuples.length ? tuples : tuplesOfJSON(text);
}

/**
 * Splits at the separator that gives most rows the most cells.
 * @param {string} text
 */
function tableOf(text) {
  const tables = separators.map((separator) => {
    const rows = dsvFormat(separator).parseRows(text).filter((row) => row.some(Boolean));
    const width = rows.map((row) => row.length).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
    const full = rows.filter((row) => row.length === width);
    return { separator, width, rows: full, share: full.length / rows.length };
  });
  return tables.sort((a, b) => b.width - a.width)[0];
}

/** @param {string} text @returns {Tuple[]} */
export function tuplesOfCSV(text) {
  const { separator, width, rows } = tableOf(text);
  const top = rows.findIndex((row) => row.filter(Boolean).length > width / 2);
  /** @param {string} cell */
  const valueOf = (cell) => (separator === ";" ? cell.replace(/^(-?\d+),(\d+)$/, "$1.$2") : cell).trim() || null;
  return rows.slice(top + 1).map((row) => new Map(rows[top].flatMap((name, i) => (name.trim() ? [[name.trim(), valueOf(row[i])]] : []))));
}
