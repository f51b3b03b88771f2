import { html } from "../core/html.js";

const key = String.raw`(?<=^[\s-]*|[{,]\s*)(?:"(?:[^"\\]|\\.)*"|[\p{L}\w][\p{L}\w.-]*)(?=:(?:\s|$))`;
const string = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const tokens = new RegExp(String.raw`(?<comment>(?<=^|\s)#.*)|(?<key>${key})|(?<string>${string})|(?<digits>(?<!\p{L}-)\b\d[\w.]*)|\w+|[^]`, "gu");
const longestColoured = 500;

/**
 * Colours a line of YAML, and underlines the word at each of some columns. They count characters from 1.
 * @param {{text: string, columns: string}} props the columns are joined by commas, so that props compare by value
 */
export function highlight({ text, columns }) {
  if (text.length > longestColoured) return text;
  const marked = columns.split(",").filter(Boolean).map((column) => [...text].slice(0, Number(column) - 1).join("").length);
  return [...text.matchAll(tokens)].map(({ 0: token, index, groups = {} }) => {
    const kinds = Object.keys(groups).filter((kind) => groups[kind]);
    if (marked.some((offset) => offset >= index && offset < index + token.length)) kinds.push("marked");
    return kinds.length ? html`<span class=${kinds.join(" ")}>${token}</span>` : token;
  });
}
