import { html } from "../core/html.js";
import { keywords } from "../core/sql.js";

const key = String.raw`(?<=^[\s-]*|[{,]\s*)(?:"(?:[^"\\]|\\.)*"|[\p{L}\w][\p{L}\w.-]*)(?=:(?:\s|$))`;
const string = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const yamlTokens = new RegExp(String.raw`(?<comment>(?<=^|\s)#.*)|(?<key>${key})|(?<string>${string})|(?<digits>(?<!\p{L}-)\b\d[\w.]*)|\w+|[^]`, "gu");
const keyword = String.raw`(?<!\.)(?:${[...keywords].join("|")})(?![\p{L}\w])`;
const sqlTokens = new RegExp(String.raw`(?<comment>--.*|/\*.*?\*/)|(?<string>'[^']*')|(?<digits>\d[\w.]*)|(?<keyword>${keyword})|"[^"]*"|[\p{L}\w]+|[^]`, "giu");
const longestColoured = 500;

/** @param {string} text @param {RegExp} pattern @param {number} start the text's offset in its line */
const tokensOf = (text, pattern, start) =>
  [...text.matchAll(pattern)].map(({ 0: token, index, groups = {} }) => ({
    token,
    from: start + index,
    kinds: Object.keys(groups).filter((kind) => groups[kind]),
  }));

/**
 * Colours a line as YAML, and from an offset on as SQL. It underlines the word at each of some columns, which count characters from 1.
 * @param {{text: string, sqlFrom: number, columns: string}} props the columns are joined by commas, so that props compare by value
 */
export function highlight({ text, sqlFrom, columns }) {
  if (text.length > longestColoured) return text;
  // A fault past the end of the line, such as that of an unfinished SELECT, marks the last word.
  const last = text.trimEnd().length - 1;
  const marked = columns.split(",").filter(Boolean).map((column) => Math.min(last, [...text].slice(0, Number(column) - 1).join("").length));
  const tokens = [...tokensOf(text.slice(0, sqlFrom), yamlTokens, 0), ...tokensOf(text.slice(sqlFrom), sqlTokens, sqlFrom)];
  return tokens.map(({ token, from, kinds }) => {
    if (marked.some((offset) => offset >= from && offset < from + token.length)) kinds.push("marked");
    return kinds.length ? html`<span class=${kinds.join(" ")}>${token}</span>` : token;
  });
}
