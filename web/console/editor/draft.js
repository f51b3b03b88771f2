// Writes a first topology for a sample of tuples.

import { isNumeric } from "../core/format.js";
import { sqlName } from "../core/sql.js";

/** @import { Inferred } from "../files/infer.js" */

/**
 * Text as a YAML scalar, inside brackets too.
 * @param {string} text
 */
const scalar = (text) => (/^[a-z_][\w.]*$/i.test(text) && !/^(null|true|false)$/i.test(text) ? text : JSON.stringify(text));

/**
 * Makes a name for a topology or a view.
 * @param {string} text
 */
const slug = (text) => text.toLowerCase().replace(/[^a-z0-9_-]+/g, "_").replace(/^[^a-z]+/, "").slice(0, 48) || "events";

/** @param {Inferred} field */
function declaration({ name, type, required, path }) {
  const full = required ? type : `${type} or null`;
  return `      ${scalar(name)}: ${path ? `{type: ${full}, path: ${scalar(path)}}` : full}`;
}

/**
 * A view that counts the tuples, and sums some numbers, for each value of a key.
 * @param {string} key @param {Field[]} numbers @param {{expression?: string, from?: string}} source of the key, if it is not a field
 */
function totalsBy(key, numbers, { expression, from = "events" } = {}) {
  const columns = [
    expression ? `${expression} as ${sqlName(key)}` : sqlName(key),
    `count(*) as ${key === "count" ? "tuples" : "count"}`,
    ...numbers.map(({ name }) => `sum(${sqlName(name)}) as ${sqlName(`total_${name}`)}`),
  ];
  const sql = `select ${columns.join(",\n  ")}\nfrom ${from}\ngroup by 1`;
  // A block of YAML cannot hold every character that a field's name can.
  const text = /[^\n\P{Cc}]/u.test(sql) ? JSON.stringify(sql) : `|\n${sql.replace(/^/gm, "      ")}`;
  return `  ${slug(`by_${key}`)}:\n    sql: ${text}`;
}

/** @param {Inferred[]} fields @param {Field[]} numbers */
function totalsOverTime(fields, numbers) {
  const time = fields.find(({ type }) => type === "timestamp");
  if (!time) return [];
  const [first, last] = [0, -1].map((index) => Date.parse(String(time.values.at(index))));
  const hours = Math.abs(last - first) / 3600e3;
  const unit = hours < 6 ? "minute" : hours < 24 * 7 ? "hour" : "day";
  const key = fields.some(({ name }) => name === unit) ? `${unit}_start` : unit;
  return [totalsBy(key, numbers, { expression: `date_trunc('${unit}', ${sqlName(time.name)})` })];
}

/**
 * Views of totals by the first text whose values repeat, and over time if there is a timestamp.
 * @param {string} fileName
 * @param {Inferred[]} fields
 * @param {boolean} isText whether the tuples are lines, of which the words are then counted
 */
export function draftTopology(fileName, fields, isText) {
  const repeats = (/** @type {Inferred} */ { values }) => new Set(values).size > 1 && new Set(values).size < values.length / 2;
  const texts = fields.filter(({ type }) => type === "text");
  const key = texts.find(repeats) ?? texts[0];
  const numbers = fields.filter((field) => isNumeric(field) && !/(^|_)id$/i.test(field.name)).slice(0, 2);
  const words = "events, unnest(regexp_split_to_array(lower(line), '[^\\pL]+')) as word\nwhere word <> ''";
  const views = isText ? [totalsBy("word", [], { from: words })] : [...(key ? [totalsBy(key.name, numbers)] : []), ...totalsOverTime(fields, numbers)];
  const id = fields.find(({ name, required, values }) => /(^|_)id$/i.test(name) && required && new Set(values.map(String)).size === values.length);
  // Only the user knows whether two tuples with one id are the same row, so the key is no more than offered.
  const keyHint = id ? `    # With a key, a tuple replaces the row that has it, and the views follow.\n    # key: [${scalar(id.name)}]\n` : "";
  return `name: ${slug(fileName.replace(/\.\w+$/, ""))}

sources:
  events:
${keyHint}    fields:
${fields.map(declaration).join("\n")}

views:
${views.join("\n\n") || totalsBy(fields[0].name, [])}
`;
}
