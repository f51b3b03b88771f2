import { readRows } from "../core/api.js";
import { count, isNumeric, isSortable } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { stringify, textOf } from "../core/json.js";
import { setParams } from "../core/route.js";
import { stepOf } from "../core/series.js";
import { windowBounds } from "../core/states.js";
import { Chart } from "../ui/chart.js";
import { Card, Empty, Select } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { Value } from "../ui/table.js";

/** @import { Query } from "../core/request.js" */
/** @typedef {{keys: string[], label: string, isTime: boolean}} Grouping */
/** @typedef {{page: RowPage, by: Grouping, note?: string}} Charted */

const [mostBars, mostPoints] = [12, 1000];

/**
 * What a value can be charted by: each field of the key and, last, the whole key.
 * The rows of a view that has no key go by their columns that are not numbers. They may repeat, so each is a bar.
 * @param {StateShape} shape
 * @returns {Grouping[]}
 */
function groupingsOf({ key, values }) {
  const whole = key.length ? key : values.filter((field) => !isNumeric(field) && isSortable(field));
  const groupings = key.length > 1 ? [...key.filter(isSortable).map((field) => [field]), key] : [whole];
  return groupings.map((fields) => ({
    keys: fields.map(({ name }) => name),
    label: fields.map(({ name }) => name).join(", "),
    isTime: key.length > 0 && fields.length === 1 && ["timestamp", "date"].includes(fields[0].type),
  }));
}

/**
 * Reads a value by a grouping. A value that cannot be rolled up to a part of the key is charted by that part if the rest is the same
 * in all chosen rows, and otherwise by the whole key.
 * @param {(query: Query) => Promise<RowPage>} read @param {StateShape} shape @param {string} value @param {Grouping} by @param {Grouping} whole
 * @returns {Promise<Charted>}
 */
async function readChart(read, shape, value, by, whole) {
  const query = { order_by: `-${by.isTime ? by.keys[0] : value}`, limit: by.isTime ? mostPoints : mostBars };
  if (by === whole) return { by, page: await read(query) };
  if (shape.rolls_up) {
    const page = await read({ ...query, rollup: by.keys[0] });
    if (!page.rows.length || page.rows.some((row) => row.get(value) !== null)) return { by, page };
  }
  const page = await read(query);
  // Either bound of a window follows from the other.
  const others = whole.keys.filter((key) => !(windowBounds.includes(by.keys[0]) ? windowBounds : by.keys).includes(key));
  const rests = new Set(page.rows.map((row) => others.map((key) => `${key} = ${stringify(row.get(key) ?? null)}`).join(", ")));
  if (rests.size <= 1) return { by, page, note: [...rests][0] };
  const note = `${value} does not roll up. To chart it by ${by.label}, filter to one ${others.join(" and ")}.`;
  return { ...(await readChart(read, shape, value, whole, whole)), note };
}

/**
 * @typedef {object} ChartProps
 * @property {string} path
 * @property {StateShape} shape
 * @property {Query} chosen The query that gives the rows of this shape.
 * @property {(key: string) => string | undefined} spacing What the topology says of how far apart the times of a key's field are.
 * @property {URLSearchParams} params
 * @property {number} version
 * @property {() => unknown} stamp
 */

/**
 * Charts a value over a time, or as bars for the keys where it is largest.
 * @param {ChartProps} props
 */
export function StateChart(props) {
  const values = props.shape.values.filter(isNumeric).filter(isSortable).map(({ name }) => name);
  const groupings = groupingsOf(props.shape);
  return values.length > 0 && groupings[0].keys.length > 0 && html`<${ChartCard} ...${props} values=${values} groupings=${groupings} />`;
}

/** @param {ChartProps & {values: string[], groupings: Grouping[]}} props */
function ChartCard({ path, shape, chosen, spacing, params, version, stamp, values, groupings }) {
  const value = values.find((name) => name === params.get("value")) ?? values[0];
  const whole = groupings[groupings.length - 1];
  const named = groupings.find(({ label }) => label === params.get("by"));
  const wanted = named ?? groupings.find(({ isTime }) => isTime) ?? (shape.rolls_up ? groupings[0] : whole);
  const reading = useLive(
    (signal) => readChart((query) => readRows(path, { query: { ...chosen, ...query }, signal }), shape, value, wanted, whole),
    [chosen.where, chosen.rollup, chosen.as_of, value, wanted.label, version],
    stamp,
  );
  const by = reading.data?.by ?? wanted;

  /** @param {Charted} charted */
  function show({ page, note }) {
    const rows = page.rows.filter((row) => row.get(value) !== null && !(by.isTime && row.get(by.keys[0]) === null));
    if (!rows.length) return html`<${Empty} title="Nothing to chart">${page.rows.length > 0 && html`<p>${value} is null in these rows.</p>`}<//>`;
    const notes = [page.cursor && `The ${by.isTime ? "latest" : "largest"} ${count(page.rows.length)}`, note].filter(Boolean);
    return html`
      <${by.isTime ? Series : Bars} rows=${rows} keys=${by.keys} value=${value} spacing=${spacing(by.keys[0])} />
      ${notes.length > 0 && html`<footer class="muted">${notes.join(" · ")}</footer>`}`;
  }
  /** @param {string} label @param {string} param @param {string[]} names @param {string} current */
  const choice = (label, param, names, current) =>
    names.length > 1 && html`
      <${Select} label=${label} value=${current} options=${names.map((name) => [name, name])}
        onChange=${(/** @type {string} */ name) => setParams({ [param]: name }, { keepsPage: true })} />`;
  const tools = [choice("Value", "value", values, value), choice("By", "by", groupings.map(({ label }) => label), (named ?? by).label)];
  return html`<${Card} title="${value} by ${by.label}" tools=${tools}><${Shown} reading=${reading} show=${show} /><//>`;
}

/** @typedef {{rows: Tuple[], keys: string[], value: string, spacing?: string}} Drawn */

/** @param {Drawn} props */
function Series({ rows, keys: [key], value, spacing }) {
  const points = rows.toReversed();
  const exact = points.map((row) => String(row.get(value)));
  const times = points.map((row) => Date.parse(String(row.get(key))) / 1000);
  const step = stepOf(times, spacing);
  return html`<${Chart} label="${value} over ${key}" height=${220} times=${times} step=${step} lines=${[{ label: value, values: exact.map(Number), exact }]} />`;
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
