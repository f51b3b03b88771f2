import { useMemo } from "preact/hooks";
import { pathOf, readRows } from "../core/api.js";
import { count, isNumeric, isSortable } from "../core/format.js";
import { batchStamp } from "../core/hooks.js";
import { html } from "../core/html.js";
import { href, setParams } from "../core/route.js";
import { isOrdered, sqlName } from "../core/sql.js";
import { hasHistory, rowsExpire, spacingOf } from "../core/states.js";
import { pathsBehind, sqlOf } from "../core/views.js";
import { eventsLink } from "../events/link.js";
import { originOf } from "../events/origin.js";
import { useRowChanges } from "../rows/dialogs.js";
import { chosenOf } from "../ui/chosen.js";
import { Copying, takesPushes } from "../ui/connectors.js";
import { Exports } from "../ui/exports.js";
import { Failing } from "../ui/failing.js";
import { Filter, whereInput } from "../ui/filter.js";
import { usePages } from "../ui/pages.js";
import { Card, Empty, Notice } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { Table } from "../ui/table.js";
import { StateChart } from "./state_chart.js";
import { RebuildState } from "./state_rebuild.js";
import { StateSQL } from "./state_sql.js";

const limit = 20;

/** @param {TabProps} props */
export const States = (props) =>
  chosenOf(props, {
    tab: "states",
    noun: "State",
    // Views come first, since they are what the other states are kept for.
    all: props.schema.states.toSorted((a, b) => Number(!a.columns) - Number(!b.columns)),
    ifNone: html`A view, a source with a <code>key</code> and a <code>persistent_aggregate</code> step each keep their rows in one.`,
    view: State,
  });

/** @param {TabProps & {shape: StateShape}} props */
function State(props) {
  const { name, version, job, schema, plan, definition, shape, params } = props;
  const path = pathOf(name, "states", shape.name);
  const sql = shape.columns ? sqlOf(definition, shape.name) : "";
  const [where, rollup, as_of] = ["where", "rollup", "as_of"].map((param) => params.get(param));
  const lacking = rollup ? undefined : lackingField(shape, params.get("order"));
  const order = (lacking ? null : params.get("order")) ?? (rollup || isOrdered(sql) ? undefined : defaultOrder(shape));
  const query = { where, rollup, as_of, order_by: order?.replace(/^\+/, "") };
  const stamp = () => batchStamp(job.committed_batch_id, rowsExpire(definition, shape.name) ? 1 : undefined);
  const reading = usePages(
    { params, limit, read: (page, signal) => readRows(path, { query: { ...query, ...page }, signal }), rowsOf: ({ rows }) => rows },
    [JSON.stringify(query), version],
    stamp,
  );
  const page = reading.data;
  const changes = useRowChanges(props);

  const shown = useShape(shape, rollup, page);
  const fields = shown ? (shown.columns ?? [...shown.key, ...shown.values]) : [];
  const origin = useMemo(() => shown && originOf(props, shown, query), [definition, shown, rollup, where]);
  /** @param {string} key */
  const spacing = (key) => spacingOf(definition, shape.name, key, origin?.key.find(({ field }) => field.name === key)?.expression);
  const change = as_of || rollup ? undefined : changes.actions;
  /** @param {Tuple} row */
  const actions = (row) => [origin && page && eventsLink(name, shape.name, origin, row, page.batch_id), change?.(row)];
  const table = html`
    <${Table} label="Rows of ${shape.name}" fields=${fields} rows=${page?.rows ?? []} actions=${(origin || change) && actions}
      order=${order} onOrder=${(/** @type {string} */ next) => setParams({ order: next })} />
    ${page?.rows.length === 0 && html`<${Empty} title=${reading.isFirst ? "No row matches" : "No more rows"} />`}`;
  const unsort = params.has("order") && html`<button onClick=${() => setParams({ order: "" })}>Clear the order</button>`;

  const ownSource = schema.sources.find((source) => source.name === shape.name);
  const invitesPush = !page?.copying && (ownSource ? [ownSource] : schema.sources).some(takesPushes);
  const isEmpty = page && !page.rows.length && !where && !rollup && !as_of && reading.isFirst;
  const keepsHistory = hasHistory(definition, shape.name);
  const rebuild = html`<${RebuildState} name=${name} state=${shape.name} disabled=${job.rebuild?.error === null} />`;
  const empty = html`<${Empty} title="${shape.name} has no rows yet">${invitesPush && html`<a href=${href("jobs", name, "push")}>Push some tuples</a>`}<//>`;
  return html`
    ${sql && html`<details class="card"><summary>The view's SQL</summary><pre class="command">${sql.trim()}</pre></details>`}
    ${!isEmpty && html`<${Filter} inputs=${filterInputs(shape, keepsHistory)} params=${params} resets=${{ rollup: "order" }} />`}
    ${lacking && html`<${Notice} tone="warning" actions=${unsort}>${shape.name} has no field <code>${lacking}</code> to sort by, so its rows are in the usual order.<//>`}
    <${Copying} copying=${page?.copying} />
    <${Failing} name=${name} plan=${plan} failing=${page?.failing} paths=${pathsBehind(plan, shape.name)} />
    ${changes.notice}
    ${isEmpty && html`
      <div class="card">
        <${Shown} reading=${reading} show=${() => empty} />
        ${job.committed_tuples > 0 && html`<footer><span class="muted grow">A new state has none of the earlier tuples until it is rebuilt.</span>${rebuild}</footer>`}
      </div>`}
    ${!isEmpty && html`
      <div class="state ${fields.length <= (change ? 2 : 4) ? "slim" : ""}">
        ${shown && html`<${StateChart} shape=${shown} chosen=${query} ...${{ path, spacing, params, version, stamp }} />`}
        <${Card} title="Rows" note=${page && `as of batch ${count(page.batch_id)}`}
          tools=${[html`<${Exports} path=${path} options=${{ query }} name=${shape.name} />`, rebuild]}>
          <${Shown} reading=${reading} show=${() => table} meanwhile=${table} ways=${!lacking && unsort} />
          ${reading.pager}
        <//>
      </div>
      <${StateSQL} name=${name} shape=${shape} row=${rollup ? undefined : page?.rows[0]} batch=${keepsHistory ? page?.batch_id : undefined} />`}
    ${changes.dialog}`;
}

/**
 * The shape of the rows that are shown. That of a roll-up is known once one of its pages has been read.
 * @param {StateShape} shape @param {string | null} rollup @param {RowPage} [page]
 */
function useShape(shape, rollup, page) {
  const known = useMemo(() => /** @type {{shape?: StateShape}} */ ({}), [shape, rollup]);
  if (rollup && page) known.shape = rolledUp(shape, page.rows);
  return rollup ? known.shape : shape;
}

/**
 * Finds a field that an order names and the state lacks, as a link from before an update may.
 * @param {StateShape} shape @param {string | null} order
 */
const lackingField = ({ key, values }, order) =>
  order?.split(",").map((term) => term.trim().replace(/^[+-]/, "")).find((name) => ![...key, ...values].some((field) => field.name === name));

/**
 * Unless a view has an order of its own: the newest rows first or, in a state without a time, the largest.
 * @param {StateShape} shape
 */
function defaultOrder({ key, values }) {
  const field = key.filter(isSortable).find(({ type }) => type === "timestamp" || type === "date") ?? values.filter(isSortable).find(isNumeric);
  return field && `-${field.name}`;
}

/**
 * Returns the shape of the rows that a roll-up gave. Only they tell the names and the types of its expressions.
 * @param {StateShape} shape @param {Tuple[]} rows
 * @returns {StateShape}
 */
function rolledUp(shape, rows) {
  const all = [...(rows[0] ?? [])].map(([name, value]) => {
    const type = /^\d{4}-\d\d-\d\d(T|$)/.test(String(value)) ? (String(value).includes("T") ? "timestamp" : "date") : "";
    return shape.values.find((field) => field.name === name) ?? { name, type };
  });
  return { ...shape, key: all.filter((field) => !shape.values.includes(field)), columns: all, rolls_up: false };
}

/**
 * @param {StateShape} shape @param {boolean} keepsHistory
 * @returns {import("../ui/filter.js").Input[]}
 */
function filterInputs({ key, values, columns, rolls_up }, keepsHistory) {
  const inputs = [whereInput(columns ?? [...key, ...values])];
  if (rolls_up && key.length) {
    const time = key.find(({ type }) => type === "timestamp");
    const example = time ? `date_trunc('day', ${sqlName(time.name)}, 'Europe/Paris') as day` : key[0].name;
    inputs.push({ param: "rollup", label: "Roll up", example });
  }
  if (keepsHistory) inputs.push({ param: "as_of", label: "As of", example: "batch", size: "short" });
  return inputs;
}
