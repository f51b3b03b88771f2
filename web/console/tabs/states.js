import { useLayoutEffect, useState } from "preact/hooks";
import { pathOf, readRows } from "../core/api.js";
import { count, isNumeric, isSortable } from "../core/format.js";
import { useAction, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { request } from "../core/request.js";
import { href, setParams } from "../core/route.js";
import { isOrdered } from "../core/sql.js";
import { pathsBehind, sqlOf } from "../core/views.js";
import { useRowChanges } from "../rows/dialogs.js";
import { chosenOf } from "../ui/chosen.js";
import { Copying, takesPushes } from "../ui/connectors.js";
import { Failing } from "../ui/failing.js";
import { Card, Empty, Failure, Form, Loading, withText } from "../ui/parts.js";
import { Table, usePages } from "../ui/table.js";
import { StateChart } from "./state_chart.js";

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
  const fields = shape.columns ?? [...shape.key, ...shape.values];
  const sql = shape.columns ? sqlOf(definition, shape.name) : "";
  const where = params.get("where");
  const order = params.get("order") ?? (isOrdered(sql) ? undefined : defaultOrder(shape));
  const query = { where, order_by: order?.replace(/^\+/, "") };
  const { cursor, pager } = usePages(JSON.stringify([query, version]));
  const read = (/** @type {AbortSignal} */ signal) => readRows(path, { query: { ...query, limit, cursor }, signal });
  const { data: page, error } = useLive(read, [where, order, cursor, version], () => job.committed_batch_id);
  const download = useAction();
  const { actions, dialog, notice } = useRowChanges(props);

  /** @param {string} label @param {string} type */
  const exporter = (label, type) => html`
    <button disabled=${download.busy} onClick=${() => download.run(() => save(path, query, type, `${shape.name}.${label.toLowerCase()}`))}>
      Export ${label}
    </button>`;

  const ownSource = schema.sources.find((source) => source.name === shape.name);
  const invitesPush = !page?.copying && (ownSource ? [ownSource] : schema.sources).some(takesPushes);
  const isEmpty = page && !page.rows.length && !where && !cursor && !error;
  return html`
    ${sql && html`<details class="card"><summary>The view's SQL</summary><pre class="command">${sql.trim()}</pre></details>`}
    ${!isEmpty && html`<${Filter} where=${where ?? ""} shape=${shape} />`}
    <${Failure} error=${error ?? download.error} />
    <${Copying} copying=${page?.copying} />
    <${Failing} name=${name} plan=${plan} failing=${page?.failing} paths=${pathsBehind(plan, shape.name)} />
    ${notice}
    ${!page && !error && html`<${Loading} />`}
    ${isEmpty && html`
      <div class="card">
        <${Empty} title="${shape.name} has no rows yet">${invitesPush && html`<a href=${href("jobs", name, "push")}>Push some tuples</a>`}<//>
      </div>`}
    ${page && !isEmpty && html`
      <div class="state ${fields.length <= (actions ? 2 : 4) ? "slim" : ""} ${error ? "stale" : ""}">
        <${StateChart} path=${path} shape=${shape} params=${params} version=${version} batch=${page.batch_id} />
        <${Card} title="Rows" note="as of batch ${count(page.batch_id)}"
          tools=${[exporter("CSV", "text/csv"), exporter("NDJSON", "application/x-ndjson")]}>
          <${Table} label="Rows of ${shape.name}" fields=${fields} rows=${page.rows} actions=${actions}
            order=${order} onOrder=${(/** @type {string} */ next) => setParams({ order: next })} />
          ${!page.rows.length && html`<${Empty} title="No row matches" />`}
          ${pager(page.rows.length, page.cursor)}
        <//>
      </div>`}
    ${dialog}`;
}

/**
 * Unless a view has an order of its own: the newest rows first or, in a state without a time, the largest.
 * @param {StateShape} shape
 */
function defaultOrder({ key, values }) {
  const field = key.filter(isSortable).find(({ type }) => type === "timestamp" || type === "date") ?? values.filter(isSortable).find(isNumeric);
  return field && `-${field.name}`;
}

/** @param {{where: string, shape: StateShape}} props */
function Filter({ where, shape }) {
  const [text, setText] = useState(where);
  useLayoutEffect(() => setText(where), [where]);
  const [word, number] = [(shape.columns ?? shape.key).find(({ type }) => type === "text"), shape.values.find(isNumeric)];
  const example = [word && `${word.name} like 'a%'`, number && `${number.name} > 100`].filter(Boolean).join(" and ");
  return html`
    <${Form} class="row" onSubmit=${() => setParams({ where: text.trim() })}>
      <label class="inline grow">
        <span class="lead">Where</span>
        <input class="grow code" spellcheck=${false} placeholder=${example} value=${text} onInput=${withText(setText)} />
      </label>
      <button>Filter</button>
      ${where && html`<button type="button" onClick=${() => setParams({ where: "" })}>Clear</button>`}
    <//>`;
}

/**
 * Downloads every chosen row. A plain link could send neither the token nor the type.
 * @param {string} path @param {import("../core/request.js").Query} query @param {string} type @param {string} fileName
 */
async function save(path, query, type, fileName) {
  const response = await request(path, { query, headers: { Accept: type } });
  const url = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  URL.revokeObjectURL(url);
}
