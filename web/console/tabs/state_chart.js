import { readRows } from "../core/api.js";
import { isNumeric, isSortable } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { textOf } from "../core/json.js";
import { setParams } from "../core/route.js";
import { Chart } from "../ui/chart.js";
import { Card, Empty, Select } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { Value } from "../ui/table.js";

/** @import { Query } from "../core/request.js" */

const [mostBars, mostPoints] = [12, 1000];

/**
 * What a value can be charted by: each field of the key, where the rows can be rolled up to it, and the whole key.
 * The rows of a view that has no key go by their columns that are not numbers. They may repeat, so each is a bar.
 * @param {StateShape} shape
 */
function groupingsOf({ key, values, rolls_up }) {
  const whole = key.length ? key : values.filter((field) => !isNumeric(field) && isSortable(field));
  const groupings = key.length > 1 && rolls_up ? [...key.filter(isSortable).map((field) => [field]), key] : [whole];
  return groupings.map((fields) => ({
    fields,
    label: fields.map(({ name }) => name).join(", "),
    isTime: key.length > 0 && fields.length === 1 && ["timestamp", "date"].includes(fields[0].type),
  }));
}

/**
 * Charts a value over a time, or as bars for the keys where it is largest.
 * @param {{path: string, shape: StateShape, chosen: Query, params: URLSearchParams, version: number, stamp: () => unknown}} props
 *   `chosen` is the query that gave the rows of this shape.
 */
export function StateChart({ path, shape, chosen, params, version, stamp }) {
  const values = shape.values.filter(isNumeric).filter(isSortable).map(({ name }) => name);
  const groupings = groupingsOf(shape);
  if (!values.length || !groupings[0].fields.length) return null;
  const value = values.find((name) => name === params.get("value")) ?? values[0];
  const by = groupings.find(({ label }) => label === params.get("by")) ?? groupings.find(({ isTime }) => isTime) ?? groupings[0];
  const keys = by.fields.map(({ name }) => name);
  const query = {
    ...chosen,
    rollup: keys.length < shape.key.length ? keys[0] : chosen.rollup,
    order_by: `-${by.isTime ? keys[0] : value}`,
    limit: by.isTime ? mostPoints : mostBars,
  };
  /** @param {string} label @param {string} param @param {string[]} names @param {string} current */
  const choice = (label, param, names, current) =>
    names.length > 1 && html`
      <${Select} label=${label} value=${current} options=${names.map((name) => [name, name])}
        onChange=${(/** @type {string} */ name) => setParams({ [param]: name }, { keepsPage: true })} />`;
  const tools = [choice("Value", "value", values, value), choice("By", "by", groupings.map(({ label }) => label), by.label)];
  return html`
    <${Card} title="${value} by ${by.label}" tools=${tools}>
      <${Drawing} key=${JSON.stringify([query, value, version])} ...${{ path, query, stamp, keys, value }} as=${by.isTime ? Series : Bars} />
    <//>`;
}

/** @typedef {{rows: Tuple[], keys: string[], value: string}} Drawn */

/** @param {{path: string, query: Query, stamp: () => unknown, keys: string[], value: string, as: (props: Drawn) => Children}} props */
function Drawing({ path, query, stamp, keys, value, as }) {
  const reading = useLive((signal) => readRows(path, { query, signal }), [], stamp);
  return html`<${Shown} reading=${reading} show=${(/** @type {RowPage} */ page) => draw(page, query, keys, value, as)} />`;
}

/** @param {RowPage} page @param {Query} query @param {string[]} keys @param {string} value @param {(props: Drawn) => Children} as */
function draw(page, query, keys, value, as) {
  const rows = page.rows.filter((row) => row.get(value) !== null);
  const isUnmerged = query.rollup && page.rows.length > 0;
  if (!rows.length) return html`<${Empty} title="Nothing to chart">${isUnmerged && html`<p>${value} does not roll up. Chart it by the whole key.</p>`}<//>`;
  return html`
    <${as} rows=${rows} keys=${keys} value=${value} />
    ${page.cursor && html`<footer class="muted">The ${as === Bars ? "largest" : "latest"} ${page.rows.length}</footer>`}`;
}

/** @param {Drawn} props */
function Series({ rows, keys: [key], value }) {
  const points = rows.filter((row) => row.get(key) !== null).toReversed();
  const exact = points.map((row) => String(row.get(value)));
  const times = points.map((row) => Date.parse(String(row.get(key))) / 1000);
  return html`<${Chart} label="${value} over ${key}" height=${220} times=${times} lines=${[{ label: value, values: exact.map(Number), exact }]} />`;
}

/** @param {Drawn} props */
function Bars({ rows, keys, value }) {
  const numbers = rows.map((row) => Number(row.get(value)));
  const least = Math.min(0, ...numbers);
  const range = Math.max(0, ...numbers) - least || 1;
  return html`
    <ol class="bars">
      ${rows.map((row, i) => {
        const label = keys.map((key) => textOf(row.get(key) ?? null)).join(" · ");
        const extent = { marginLeft: `${(100 * (Math.min(0, numbers[i]) - least)) / range}%`, width: `${(100 * Math.abs(numbers[i])) / range}%` };
        return html`
          <li>
            <span class="label" title=${label}><${Value} value=${label} /></span>
            <span><span class="bar" style=${extent} /></span>
            <span class="number"><${Value} value=${row.get(value)} /></span>
          </li>`;
      })}
    </ol>`;
}
