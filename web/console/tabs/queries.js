import { useLayoutEffect, useState } from "preact/hooks";
import { pathOf, readRows } from "../core/api.js";
import { count, plural } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { stringify } from "../core/json.js";
import { setParams } from "../core/route.js";
import { valueOf } from "../rows/tuple.js";
import { chosenOf } from "../ui/chosen.js";
import { Copying } from "../ui/connectors.js";
import { Failing } from "../ui/failing.js";
import { Card, Empty, Failure, Form, Loading, withText } from "../ui/parts.js";
import { Table } from "../ui/table.js";

const mostRows = 1000;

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
function Query({ name, plan, shape, params }) {
  const [typed, setTyped] = useState(new Map(params));
  const [runs, setRuns] = useState(0);
  useLayoutEffect(() => setTyped(new Map(params)), [String(params)]);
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
        ? html`<${Result} name=${name} plan=${plan} path=${pathOf(name, "queries", shape.name)} fields=${shape.fields} params=${params} runs=${runs} />`
        : html`<div class="card"><${Empty} title="No result yet"><p>Fill in the arguments, and run the query.</p><//></div>`}
    </div>`;
}

/** @param {{name: string, plan: Plan, path: string, fields: Field[], params: URLSearchParams, runs: number}} props */
function Result({ name, plan, path, fields, params, runs }) {
  /** @param {AbortSignal} signal */
  async function ask(signal) {
    const given = fields.filter((field) => params.has(field.name));
    const body = stringify(new Map(given.map((field) => [field.name, valueOf(field, params.get(field.name) ?? "")])));
    return readRows(path, { method: "POST", body, signal });
  }
  const { data: result, error } = useLive(ask, [String(params), runs]);
  if (error) return html`<${Failure} error=${error} />`;
  if (!result) return html`<${Loading} />`;
  return html`
    <div class="stack">
      <${Copying} copying=${result.copying} />
      <${Failing} name=${name} plan=${plan} failing=${result.failing} />
      <${Card} title="Result" note="${plural(result.rows.length, "row")}, as of batch ${count(result.batch_id)}">
        ${result.rows.length ? html`<${Table} label="Result" rows=${result.rows.slice(0, mostRows)} />` : html`<${Empty} title="No rows" />`}
        ${result.rows.length > mostRows && html`<footer class="muted">The first ${count(mostRows)}</footer>`}
      <//>
    </div>`;
}
