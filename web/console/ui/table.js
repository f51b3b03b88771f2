import { isNumeric, isSortable } from "../core/format.js";
import { html } from "../core/html.js";
import { Digits, textOf } from "../core/json.js";

/**
 * A value with all of its digits. Those far behind the point are paler.
 * @param {{value: Json | undefined}} props
 */
export function Value({ value }) {
  if (value == null || value === "") return html`<span class="absent">${value === "" ? "empty" : "null"}</span>`;
  if (!(value instanceof Digits)) return textOf(value);
  const [, head = value.text, tail] = /^(-?(?:0\.0*|\d+\.)\d{2})(\d{3,})$/.exec(value.text) ?? [];
  return html`${head}${tail && html`<span class="faint">${tail}</span>`}`;
}

/**
 * The last field of a view's output, which says whether the row has entered the view or left it.
 * @param {{value: Json | undefined}} props
 */
function Change({ value }) {
  if (value !== "insert" && value !== "delete") return html`<${Value} value=${value} />`;
  return html`<span class="tag ${value === "insert" ? "good" : "bad withdrawn"}">${value}</span>`;
}

/**
 * A table of tuples. With `onOrder`, its headings sort: `order` is a field's name, after "+" or "-".
 * @param {{label: string, rows: Tuple[], fields?: Field[], order?: string, onOrder?: (order: string) => void,
 *   actions?: (row: Tuple) => Children}} props `actions` gives the buttons at the end of a row.
 */
export function Table({ label, rows, fields, order, onOrder, actions }) {
  const columns = (fields ?? [...(rows[0]?.keys() ?? [])].map((name) => ({ name, type: "" }))).map((field) => ({
    ...field,
    align: isNumeric(field) || rows.some((row) => row.get(field.name) instanceof Digits) ? "number" : "",
  }));

  /** @param {Field & {align: string}} column */
  function heading({ name, type, align }) {
    const sorted = order === `+${name}` ? "ascending" : order === `-${name}` ? "descending" : undefined;
    const descends = sorted ? sorted === "ascending" : align === "number";
    const text = html`${name} <span class="type">${type}</span>`;
    return html`
      <th scope="col" class=${align} aria-sort=${sorted}>
        ${onOrder && isSortable({ name, type }) ? html`<button data-repeats onClick=${() => onOrder((descends ? "-" : "+") + name)}>${text}</button>` : text}
      </th>`;
  }

  return html`
    <div class="scroller" role="region" aria-label=${label} tabindex="0">
      <table class="tuples">
        <thead><tr>${columns.map(heading)}${actions && html`<td />`}</tr></thead>
        <tbody>
          ${rows.map((row) => html`
            <tr>
              ${columns.map(({ name, type, align }) => html`<td class=${align || type}><${name === "_change" ? Change : Value} value=${row.get(name)} /></td>`)}
              ${actions && html`<td class="actions">${actions(row)}</td>`}
            </tr>`)}
        </tbody>
      </table>
    </div>`;
}
