import { Digits } from "../core/json.js";

/** @typedef {Field & {path?: string, values: Json[]}} Inferred */

const time = /^\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d(:?\d\d)?)?)?$/;
const number = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
const deepest = 3;

/**
 * Finds the fields that some tuples have, and the narrowest type of each. A nested object's members are fields too.
 * @param {Tuple[]} tuples
 * @param {boolean} fromText whether numbers and booleans come as strings
 * @returns {Inferred[]}
 */
export function inferFields(tuples, fromText) {
  /** @param {Tuple[]} objects @param {string[]} parents @returns {Inferred[]} */
  const fieldsOf = (objects, parents) =>
    [...new Set(objects.flatMap((object) => [...object.keys()]))].flatMap((key) => {
      const keys = [...parents, key];
      const values = objects.map((object) => object.get(key) ?? null).filter((value) => value !== null);
      if (keys.length < deepest && values.length && values.every((value) => value instanceof Map)) return fieldsOf(values, keys);
      const path = parents.length ? pathOf(keys) : undefined;
      return [{ name: keys.join("_"), path, type: typeOf(values, fromText), required: values.length === tuples.length, values }];
    });
  return fieldsOf(tuples, []);
}

/** @param {string[]} keys */
const pathOf = (keys) => keys.map((key) => (/^\w+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`)).join("").replace(/^\./, "");

/** @param {Json[]} values @param {boolean} fromText */
function typeOf(values, fromText) {
  /** @type {Set<string>} */
  const types = new Set(values.map((value) => typeOfValue(value, fromText)));
  if (types.has("json")) return "json";
  if (types.size === 1) return [...types][0];
  const numbers = ["float", "decimal", "int"].filter((type) => types.has(type));
  return numbers.length === types.size ? (numbers[0] ?? "text") : "text";
}

/** @param {Json} value @param {boolean} fromText */
function typeOfValue(value, fromText) {
  if (value instanceof Map || Array.isArray(value)) return "json";
  const text = String(value);
  if (typeof value === "boolean" || (fromText && /^(true|false)$/i.test(text))) return "bool";
  if (!(value instanceof Digits || (fromText && number.test(text)))) return time.test(text) ? "timestamp" : "text";
  if (/[eE]/.test(text)) return "float";
  return !text.includes(".") && BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? "int" : "decimal";
}
