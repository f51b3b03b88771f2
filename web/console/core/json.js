// JSON.parse rounds numbers to 53 bits, and its objects put keys such as "2024" first. Tuples must suffer neither.

/** A number as it was written. */
export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

const strings = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

/**
 * Reads numbers as Digits and objects as Maps.
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
  // A key with a prefix is neither an index nor __proto__.
  const prefixed = text.replace(strings, (string, colon) => (colon ? `"_${string.slice(1)}` : string));
  return JSON.parse(prefixed, /** @type {(key: string, value: unknown) => unknown} */ (revive));
}

/** @param {string} _key @param {unknown} value @param {{source: string}} context */
function revive(_key, value, context) {
  if (typeof value === "number") return new Digits(context.source);
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return new Map(Object.entries(value).map(([key, member]) => [key.slice(1), member]));
}

/**
 * @param {Json} value
 * @returns {string}
 */
export function stringify(value) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(", ")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${[...value].map(([key, member]) => `${JSON.stringify(key)}: ${stringify(member)}`).join(", ")}}`;
}

/**
 * Follows keys and indexes into a value. The caller knows what type is there.
 * @param {Json | undefined} value
 * @param {...(string | number)} path
 * @returns {any}
 */
export function at(value, ...path) {
  for (const part of path) {
    value = value instanceof Map ? value.get(String(part)) : Array.isArray(value) ? value[Number(part)] : undefined;
  }
  return value;
}

/**
 * Text as it is, and anything else as JSON.
 * @param {Json} value
 */
export const textOf = (value) => (typeof value === "string" ? value : stringify(value));
