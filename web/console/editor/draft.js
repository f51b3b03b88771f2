// Writes a first topology for a sample of tuples.

import { isNumeric } from "../core/format.js";

/** @import { Inferred } from "../files/infer.js" */

const keywords = `and any array as at between case cast distinct else end false filter from ilike in interval is
  like not null or then timestamp true when where`.split(/\s+/);

/**
 * Text as a YAML scalar, inside brackets too.
 * @param {string} text
 */
const scalar = (text) => (/^[a-z_][\w.]*$/i.test(text) && !/^(null|true|false)$/i.test(text) ? text : JSON.stringify(text));

/**
 * A call as a YAML scalar, with a field as its last argument.
 * @param {string} start @param {Field} field
 */
function call(start, { name }) {
  if (/^[a-z_]\w*$/i.test(name) && !keywords.includes(name.toLowerCase())) return `${start}${name})`;
  return JSON.stringify(`${start}"${name.replaceAll('"', '""')}")`);
}

/**
 * Makes a name for a topology, a stream or a state.
 * @param {string} text
 */
const slug = (text) => text.toLowerCase().replace(/[^a-z0-9_-]+/g, "_").replace(/^[^a-z]+/, "").slice(0, 48) || "events";

/** @param {Inferred} field */
function declaration({ name, type, required, path }) {
  const full = required ? type : `${type} or null`;
  return `      ${scalar(name)}: ${path ? `{type: ${full}, path: ${scalar(path)}}` : full}`;
}

/** @param {string} key @param {string[]} before the steps that make the key @param {Field[]} numbers */
function totalsBy(key, before, numbers) {
  const name = slug(`by_${key}`);
  return [
    `  ${name}:`,
    "    from: events",
    "    steps:",
    ...before,
    `      - group_by: [${scalar(key)}]`,
    "      - persistent_aggregate:",
    `          state: ${name}`,
    "          values:",
    `            ${key === "count" ? "tuples" : "count"}: count(*)`,
    ...numbers.map((field) => `            ${scalar(`total_${field.name}`)}: ${call("sum(", field)}`),
  ].join("\n");
}

/** @param {Inferred[]} fields @param {Field[]} numbers */
function totalsOverTime(fields, numbers) {
  const time = fields.find(({ type }) => type === "timestamp");
  if (!time) return [];
  const [first, last] = [0, -1].map((index) => Date.parse(String(time.values.at(index))));
  const hours = Math.abs(last - first) / 3600e3;
  const unit = hours < 6 ? "minute" : hours < 24 * 7 ? "hour" : "day";
  const key = fields.some(({ name }) => name === unit) ? `${unit}_start` : unit;
  return [totalsBy(key, ["      - each:", `          ${key}: ${call(`date_trunc('${unit}', `, time)}`], numbers)];
}

/**
 * Totals by the first text whose values repeat, and over time if there is a timestamp.
 * @param {string} fileName
 * @param {Inferred[]} fields
 * @param {boolean} isText whether the tuples are lines, of which the words are then counted
 */
export function draftTopology(fileName, fields, isText) {
  const repeats = (/** @type {Inferred} */ { values }) => new Set(values).size > 1 && new Set(values).size < values.length / 2;
  const texts = fields.filter(({ type }) => type === "text");
  const key = texts.find(repeats) ?? texts[0];
  const numbers = fields.filter((field) => isNumeric(field) && !/(^|_)id$/i.test(field.name)).slice(0, 2);
  const words = ["      - explode:", "          word: regexp_split_to_array(lower(line), '[^\\pL]+')", "      - filter: word <> ''"];
  const streams = isText ? [totalsBy("word", words, [])] : [...(key ? [totalsBy(key.name, [], numbers)] : []), ...totalsOverTime(fields, numbers)];
  return `name: ${slug(fileName.replace(/\.\w+$/, ""))}

sources:
  events:
    fields:
${fields.map(declaration).join("\n")}

streams:
${streams.join("\n\n") || totalsBy(fields[0].name, [], [])}
`;
}
