import { useLayoutEffect, useState } from "preact/hooks";
import { pathOf, readRows } from "../core/api.js";
import { count, plural, utc } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { stringify } from "../core/json.js";
import { setParams } from "../core/route.js";
import { valueOf } from "../rows/tuple.js";
import { chosenOf } from "../ui/chosen.js";
import { Copying } from "../ui/connectors.js";
import { Exports } from "../ui/exports.js";
import { Failing } from "../ui/failing.js";
import { Pager, placeIn } from "../ui/pages.js";
import { Card, Empty, Form, Notice, withText } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { Table } from "../ui/table.js";

const limit = 100;

/** @param {TabProps} props */
export const Queries = (props) =>
  chosenOf(props, {
    tab: "queries",
    noun: "Query",
    all: props.schema.queries,
    ifNone: html`A query, under <code>queries</code>, takes arguments and computes an answer from the states.`,
    view: Query,
  });

/**
 * The arguments are in the URL, so a link to a result runs its query.
 * @param {TabProps & {shape: Shape}} props
 */
function Query({ name, version, job, plan, shape, params }) {
  const given = [...params].filter(([param]) => shape.fields.some((field) => field.name === param));
  const [typed, setTyped] = useState(new Map(given));
  const [runs, setRuns] = useState(0);
  useLayoutEffect(() => setTyped(new Map(given)), [JSON.stringify(given)]);
  function run() {
    setParams(Object.fromEntries(typed));
    setRuns(runs + 1);
  }
  return html`
    <div class="aside">
      <${Form} class="card padded stack" onSubmit=${run}>
        <h2>Arguments</h2>
        ${!shape.fields.length && html`<p class="muted">This query takes none.</p>`}
        ${shape.fields.map((field) => html`
          <label class="field">
            <span>${field.name} <span class="type">${field.type}${field.required ? "" : ", optional"}</span></span>
            <input class="code" spellcheck=${false} required=${field.required} value=${typed.get(field.name) ?? ""}
              onInput=${withText((text) => setTyped(new Map(typed).set(field.name, text)))} />
          </label>`)}
        <button class="primary">Run</button>
      <//>
      ${shape.fields.every((field) => !field.required || params.has(field.name))
        ? html`<${Result} ...${{ name, version, job, plan, shape, params, runs }} />`
        : html`<div class="card"><${Empty} title="No result yet"><p>Fill in the arguments, and run the query.</p><//></div>`}
    </div>`;
}

/**
 * A query is run only when it is asked for, and its one answer is shown by pages.
 * @param {Listed & {plan: Plan, shape: Shape, params: URLSearchParams, runs: number}} props
 */
function Result({ name, version, job, plan, shape, params, runs }) {
  const path = pathOf(name, "queries", shape.name);
  const given = shape.fields.filter((field) => params.has(field.name));
  /** @param {AbortSignal} signal */
  async function ask(signal) {
    const options = { method: "POST", body: stringify(new Map(given.map((field) => [field.name, valueOf(field, params.get(field.name) ?? "")]))) };
    return { ...(await readRows(path, { ...options, signal })), options };
  }
  const reading = useLive(ask, [JSON.stringify(given.map((field) => [field.name, params.get(field.name)])), version, runs]);
  const { data: result, readAt = 0 } = reading;

  const place = placeIn(params);
  const rows = result?.rows.slice(place.before, place.before + limit) ?? [];
  const end = place.before + rows.length;
  const next = result && end < result.rows.length ? { before: end } : undefined;
  const show = () => (rows.length ? html`<${Table} label="Result" rows=${rows} />` : html`<${Empty} title=${place.before ? "No more rows" : "No rows"} />`);
  const again = html`<button disabled=${!reading.fresh} onClick=${reading.refresh}>Update the result</button>`;
  return html`
    <div class="stack">
      <${Copying} copying=${result?.copying} />
      <${Failing} name=${name} plan=${plan} failing=${result?.failing} />
      ${result && result.batch_id < job.committed_batch_id && html`
        <${Notice} tone="info" actions=${again}>The job has committed further batches since this result was read.<//>`}
      <${Card} title="Result" note=${result && `${plural(result.rows.length, "row")}, as of batch ${count(result.batch_id)}, read at ${utc(readAt)} UTC`}
        tools=${result && html`<${Exports} path=${path} options=${result.options} name=${shape.name} />`}>
        <${Shown} reading=${reading} show=${show} />
        ${result && (next || place.before > 0) && html`<${Pager} ...${{ place, limit, next }} shown=${rows.length} />`}
      <//>
    </div>`;
}
