// Rewrites expressions by their words, without parsing them. Names are compared in lower case, as the server finds them.

import { keywords, sqlName } from "../core/sql.js";

/** @typedef {Map<string, string>} Definitions The expressions of the fields that a step or a SELECT makes. */

/** Words in an expression that are neither keywords, nor fields. */
const otherWords = new Set(["at", "time", "zone", "precision", "year", "quarter", "month", "week", "day", "dow", "hour", "minute", "second", "epoch"]);

/** Calls whose result does not come from one tuple. */
const notOfOneTuple = /\b(count|sum|avg|min|max|first|last|min_by|max_by|bool_and|bool_or|\w+_agg|over|now)\s*\(/i;

/** The definition of a field that cannot be followed. No source can have this name. */
const unknown = "_key";

/**
 * Cuts SQL into strings, names with their qualifiers, and other signs, and leaves out its comments. Joined, they mean the same.
 * @param {string} sql
 */
const tokensOf = (sql) =>
  [...sql.matchAll(/--.*|\/\*[^]*?\*\/|(?:'[^']*')+|\d[\w.]*|(?:\.?(?:(?:"[^"]*")+|[\p{L}_][\p{L}\d_$]*))+|::|\s+|[^]/gu)].map(([token]) =>
    /^(--|\/\*|\s)/.test(token) ? " " : token);

/**
 * Returns the name that a token spells, without its qualifier, or "" if it is not a name.
 * @param {string} token
 */
function nameOf(token) {
  const [, quoted, plain] = /(?:^|\.)(?:((?:"[^"]*")+)|([\p{L}_][\p{L}\d_$]*))$/u.exec(token) ?? [];
  if (token.startsWith("'") || keywords.has(token.toLowerCase())) return "";
  return quoted?.slice(1, -1).replaceAll('""', '"') ?? plain ?? "";
}

/** @param {string} token */
const tableOf = (token) => (nameOf(token) && /^("[^"]*"|[^".]+)\./.exec(token)?.[1].replaceAll('"', "").toLowerCase()) || "";

/**
 * Returns for each token the field that it names, or "" if it is anything else, such as a function or a type.
 * @param {string} expression
 */
export function fieldsIn(expression) {
  const tokens = tokensOf(expression);
  return tokens.map((token, i) => {
    const [before, after] = [tokens.slice(0, i).findLast((one) => one !== " "), tokens.slice(i + 1).find((one) => one !== " ")];
    return /^(::|as)$/i.test(before ?? "") || /^[(']/.test(after ?? "") ? "" : nameOf(token).toLowerCase();
  });
}

/**
 * Puts their definitions in place of the fields in an expression.
 * @param {string} expression @param {Definitions} definitions
 */
export function substitute(expression, definitions) {
  const tokens = tokensOf(expression);
  return fieldsIn(expression).map((field, i) => {
    const definition = definitions.get(field) ?? tokens[i];
    return tokens.length > 1 && tokensOf(definition).length > 1 ? `(${definition})` : definition;
  }).join("");
}

/**
 * Returns an expression as a source's tuples can be asked it, or "" if it needs more than one of them has.
 * @param {string} expression @param {Shape} source @param {Shape[]} sources all of them
 */
export function overSource(expression, source, sources) {
  const [tokens, fields] = [tokensOf(expression), fieldsIn(expression)];
  const isOwn = fields.map((field, i) => {
    const isAnothers = sources.some(({ name }) => name !== source.name && name === tableOf(tokens[i]));
    return !isAnothers && source.fields.some(({ name }) => name.toLowerCase() === field);
  });
  const fits = isOwn.includes(true) && fields.every((field, i) => !field || isOwn[i] || (otherWords.has(field) && !tableOf(tokens[i])));
  return fits && !notOfOneTuple.test(expression) ? tokens.map((token) => (tableOf(token) ? sqlName(nameOf(token)) : token)).join("") : "";
}

/**
 * Returns the columns of the outermost SELECT, with the tables' names in place of their aliases. What a subquery names is unknown.
 * @param {string} sql
 * @returns {Definitions}
 */
export function selectList(sql) {
  const tokens = tokensOf(sql);
  const words = tokens.filter((token) => token !== " ");
  const folded = words.map((word) => nameOf(word).toLowerCase() || word.toLowerCase());
  const tables = new Map(folded.flatMap((word, i) => (/^(from|join)$/.test(word) ? [[folded[i + (folded[i + 2] === "as" ? 3 : 2)], folded[i + 1]]] : [])));
  /** @param {string} token */
  const withTable = (token) => (tables.has(tableOf(token)) ? `${sqlName(tables.get(tableOf(token)) ?? "")}.${sqlName(nameOf(token))}` : token);

  const [outer, ...inner] = itemsOf(tokens).map((items) => items.map((item) => columnOf(item.map(withTable))));
  const hidden = new Map(inner.flat().filter(({ isRenamed }) => isRenamed).map(({ name }) => [name, unknown]));
  const definitions = new Map(hidden);
  for (const { name, expression } of outer) {
    if (name) definitions.set(name, substitute(expression, hidden));
  }
  return definitions;
}

/**
 * Returns the tokens of each item of each SELECT's list. The outermost SELECT is the first.
 * @param {string[]} tokens
 */
function itemsOf(tokens) {
  /** @type {string[][][]} */
  const lists = [[]];
  /** @type {(string[][] | undefined)[]} For each open parenthesis, the list that is being read at that depth. */
  const open = [undefined];
  for (const token of tokens) {
    const [word, depth] = [token.toLowerCase(), open.length - 1];
    if (word === "select" && (depth || !lists[0].length)) open[depth] = depth ? lists[lists.push([]) - 1] : lists[0];
    if (word === "from") open[depth] = undefined;
    if (")]".includes(token) && depth) open.pop();
    const startsItem = word === "select" || word === ",";
    if (startsItem) open[depth]?.push([]);
    for (const list of startsItem || word === "distinct" ? open.slice(0, -1) : open) list?.at(-1)?.push(token);
    if ("([".includes(token)) open.push(undefined);
  }
  return lists;
}

/**
 * Splits an item of a SELECT's list into its expression and its name, which may follow `as` or stand alone.
 * @param {string[]} item
 */
function columnOf(item) {
  const words = item.filter((token) => token !== " ");
  const [last, before] = [words.at(-1) ?? "", words.at(-2) ?? ""];
  const isRenamed = Boolean(nameOf(last) && (nameOf(before) || /^(as|end|[)\]]|'.*|\d.*)$/is.test(before)));
  const expression = item.slice(0, isRenamed ? item.lastIndexOf(/^as$/i.test(before) ? before : last) : undefined).join("").trim();
  return { name: isRenamed || words.length === 1 ? nameOf(last).toLowerCase() : "", expression, isRenamed };
}
