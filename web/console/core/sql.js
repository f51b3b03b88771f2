// What the console knows of SQL's words, for colouring a view, and for writing one.

import { stringify, textOf } from "./json.js";

/** The words that are coloured, and that are quoted where they are meant as names. */
export const keywords = new Set(`all and any array as asc between by case cast collate cross current_date current_timestamp desc distinct else end
  except exists extract false fetch filter for from full group having ilike in inner intersect interval into is isnull join lateral left like limit
  localtimestamp natural not notnull null nulls offset on or order outer over partition right select similar some tablesample then trim true union
  using values when where window with within`.split(/\s+/));

/** @param {string} name */
export const sqlName = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) && !keywords.has(name) ? name : `"${name.replaceAll('"', '""')}"`);

/** @param {string} text */
export const sqlString = (text) => `'${text.replaceAll("'", "''")}'`;

/**
 * The condition that an expression has a stored value. Both tine and Postgres take it.
 * @param {string} expression @param {Field} field that holds the value @param {Json} value
 */
export function sqlEquals(expression, { type }, value) {
  if (value === null) return `${expression} is null`;
  if (type === "json") return `${expression} = ${sqlString(stringify(value))}::jsonb`;
  if (Array.isArray(value)) {
    const elements = value.map((one) => (one === null ? "null" : sqlString(type === "json array" ? stringify(one) : textOf(one))));
    return `${expression} = array[${elements.join(", ")}]::${postgresTypes.get(type) ?? type.replace(" array", "[]")}`;
  }
  return `${expression} = ${typeof value === "string" ? sqlString(value) : textOf(value)}`;
}

const postgresTypes = new Map([["int array", "bigint[]"], ["timestamp array", "timestamptz[]"], ["json array", "jsonb[]"]]);

/**
 * Whether a SELECT orders its result. An `order by` in parentheses belongs to a subquery, a window or an aggregate.
 * @param {string} sql
 */
export function isOrdered(sql) {
  let depth = 0;
  for (const [token] of sql.matchAll(/'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\/|[()]|\border\s+by\b/gi)) {
    if (token === "(") depth++;
    else if (token === ")") depth--;
    else if (depth === 0 && /^order/i.test(token)) return true;
  }
  return false;
}
