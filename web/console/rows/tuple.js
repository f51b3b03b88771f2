// Turns a stored row of a keyed source back into the tuple that would make it.

import { at, parse, stringify, textOf } from "../core/json.js";
import { writeTime } from "./time.js";

/** @typedef {Field & {isKey: boolean, hasDefault: boolean, path?: string, format?: string, zone?: string}} SourceField */

/**
 * Returns a keyed source's fields, with how a push must spell each.
 * @param {Shape} source @param {StateShape} state @param {Tuple} definition
 * @returns {SourceField[]}
 */
export function fieldsOf(source, state, definition) {
  return source.fields.map((field) => {
    const setting = (/** @type {string} */ key) => at(definition, "sources", source.name, "fields", field.name, key) ?? undefined;
    const isKey = state.key.some(({ name }) => name === field.name);
    // A source with a path of its own takes an envelope, in which one object is one tuple.
    const envelope = at(definition, "sources", source.name, "path");
    const path = envelope ? `${envelope}.${setting("path") ?? `[${JSON.stringify(field.name)}]`}` : setting("path");
    return { ...field, isKey, hasDefault: setting("default") !== undefined, path, format: setting("format"), zone: setting("zone") };
  });
}

/** @param {Field} field */
export const takesJSON = ({ type }) => type === "json" || type.endsWith(" array");

/**
 * A value as one would type it, in a form or a URL.
 * @param {Field} field @param {Json} value
 */
export const plainText = (field, value) => (takesJSON(field) ? stringify(value) : textOf(value));

/**
 * Returns the text of a stored value in the spelling that its field takes, or null for null.
 * @param {SourceField} field @param {Json} value
 */
export function textToPush(field, value) {
  const { format, zone } = field;
  /** @param {Json} stored @returns {Json} */
  const spell = (stored) => (Array.isArray(stored) ? stored.map(spell) : format && typeof stored === "string" ? writeTime(stored, format, zone) : stored);
  return value === null ? null : plainText(field, spell(value));
}

/**
 * Makes a tuple of the texts of its fields. A number goes as a string, which the server reads with all of its digits.
 * @param {SourceField[]} fields @param {Tuple} row as it is stored @param {Map<string, string | null>} texts
 */
export function tupleOf(fields, row, texts) {
  const placed = fields.map((field) => {
    const text = texts.get(field.name) ?? null;
    const isEdited = text !== textToPush(field, row.get(field.name) ?? null);
    return { keys: field.path ? keysOf(field.path) : [field.name], value: valueOf(field, text), rank: field.isKey ? 2 : Number(isEdited) };
  });
  // A field may lie inside a json field. Of the two, what was edited is written last and so counts, but never over the key.
  placed.sort((a, b) => a.rank - b.rank || a.keys.length - b.keys.length);
  return placed.reduce((tuple, { keys, value }) => put(tuple, keys, value), /** @type {Json} */ (new Map()));
}

/**
 * Reads what was typed for a field. Only an array or json is parsed here: the server reads the rest from a string.
 * @param {Field} field @param {string | null} text
 * @returns {Json}
 */
export function valueOf(field, text) {
  try {
    return text !== null && takesJSON(field) ? parse(text) : text;
  } catch {
    throw new Error(`${field.name} must be written as JSON, such as ["a", "b"].`);
  }
}

/**
 * Splits a field's `path` into keys and indexes.
 * @param {string} path
 * @returns {(string | number)[]}
 */
const keysOf = (path) => [...path.matchAll(/\[(\d+|"(?:[^"\\]|\\.)*")\]|[^.[]+/g)].map(([key, bracketed]) => (bracketed ? JSON.parse(bracketed) : key));

/**
 * Returns a copy of some JSON that has a value at these keys.
 * @param {Json} whole @param {(string | number)[]} keys @param {Json} value
 * @returns {Json}
 */
function put(whole, keys, value) {
  const present = at(whole, ...keys) ?? null;
  // What a json field has there already stays, so that its 7 does not become "7".
  if (present === null || value === null ? present === value : textOf(present) === textOf(value)) return whole;
  if (!keys.length) return value;
  const [key, ...rest] = keys;
  const member = put(at(whole, key) ?? null, rest, value);
  if (typeof key === "string") return new Map(whole instanceof Map ? whole : []).set(key, member);
  const elements = Array.isArray(whole) ? whole : [];
  return Array.from({ length: Math.max(elements.length, key + 1) }, (_, i) => (i === key ? member : (elements[i] ?? null)));
}
