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
  const lines = file.size > sampleBytes ? text.replace(/[\r\n][^\r\n]*$/, "") : text;
  if (format === "json") {
    const start = new Blob([file.size > sampleBytes ? `${text} ` : text]);
    const { value } = await piecesOf(start, format, [], file.size > sampleBytes ? start.size - 1 : Infinity).next();
    return { format, tuples: tuplesOfJSON(await value.body.text()) };
  }
  return { format, tuples: format === "csv" ? tuplesOfCSV(lines) : lines.split(/[\r\n]+/).filter(Boolean).map((line) => new Map([["line", line]])) };
}

/** @param {string} text */
export const formatOfSample = (text) => formatByText(text, tableOf(text).width < 2);

/**
 * Reads an array of objects, or objects one after another.
 * @param {string} text
 * @returns {Tuple[]}
 */
export function tuplesOfJSON(text) {
  const separated = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\}(?=\s*\{)/g, (found) => (found === "}" ? "}," : found));
  const values = /** @type {Json[]} */ (parse(`[${separated}]`)).flat();
  if (!values.every((value) => value instanceof Map)) throw new Error("Each tuple must be a JSON object.");
  return values;
}

/**
 * Splits at the separator that gives most rows the most cells.
 * @param {string} text
 */
function tableOf(text) {
  const tables = separators.map((separator) => {
    const rows = dsvFormat(separator).parseRows(text).filter((row) => row.some(Boolean));
    const width = rows.map((row) => row.length).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
    return { separator, width, rows: rows.filter((row) => row.length === width) };
  });
  return tables.sort((a, b) => b.width - a.width)[0];
}

/** @param {string} text @returns {Tuple[]} */
function tuplesOfCSV(text) {
  const { separator, width, rows } = tableOf(text);
  const top = rows.findIndex((row) => row.filter(Boolean).length > width / 2);
  /** @param {string} cell */
  const valueOf = (cell) => (separator === ";" ? cell.replace(/^(-?\d+),(\d+)$/, "$1.$2") : cell).trim() || null;
  return rows.slice(top + 1).map((row) => new Map(rows[top].flatMap((name, i) => (name.trim() ? [[name.trim(), valueOf(row[i])]] : []))));
}
