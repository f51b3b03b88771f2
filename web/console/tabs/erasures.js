// The value to erase is kept only in this page's memory: the URL and the browser's storage would outlast the erasure.

import { useState } from "preact/hooks";
import { erase, listErasures } from "../core/api.js";
import { useAction, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Confirm } from "../ui/confirm.js";
import { Card, Empty, Failure, Form, Notice, Select, Status, TextField, Time, withText } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";

/** @param {TabProps} props */
export function Erasures({ name, schema }) {
  const fields = [...new Set([...schema.sources.flatMap((source) => source.fields), ...schema.states.flatMap(({ key }) => key)].map((one) => one.name))];
  const [subject, setSubject] = useState({ field: fields[0], value: "" });
  const [trial, setTrial] = useState(/** @type {{subject: Subject, found: Erasure} | null} */ (null));
  const [answer, setAnswer] = useState(/** @type {Erasure | null} */ (null));
  const { busy, error, run } = useAction([subject]);
  const listing = useLive((signal) => listErasures(name, signal), [name], Date.now);

  async function tryOut() {
    setAnswer(null);
    setTrial({ subject, found: await erase(name, subject, { dry_run: true }) });
  }
  async function carryOut() {
    setAnswer(await erase(name, subject, { wait: true, timeout: "5s" }));
    setSubject({ ...subject, value: "" });
    setTrial(null);
    listing.refresh();
  }
  const latest = answer?.status === "done" ? answer : (listing.data?.find(({ batch_id }) => batch_id === answer?.batch_id) ?? answer);
  return html`
    <div class="aside">
      <${Form} class="card padded stack choices" onSubmit=${() => run(tryOut)}>
        <h2>Erase a value</h2>
        <p class="muted">Its tuples and rows leave the log, the states and their history, the outputs and the dead letters.</p>
        <${Select} label="Field" value=${subject.field} options=${fields.map((one) => [one, one])}
          onChange=${(/** @type {string} */ field) => setSubject((now) => ({ ...now, field }))} />
        <${TextField} label="Value" required value=${subject.value} onInput=${withText((value) => setSubject((now) => ({ ...now, value })))} />
        <button class="primary" disabled=${busy}>Dry run</button>
        <${Failure} error=${error} />
      <//>
      <div class="stack">
        ${trial?.subject === subject && html`
          <${Card} title="What would be erased" note="Nothing has changed yet" tools=${html`
            <${Confirm} label="Erase" question="Erase ${subject.field} ${subject.value}?" action=${carryOut}>
              This cannot be undone, and a rebuild does not bring the data back.
            <//>`}>
            <div class="padded"><${Findings} erasure=${trial.found} /></div>
          <//>`}
        ${latest && html`<${Outcome} status=${latest.status} />`}
        <${Shown} reading=${listing} show=${(/** @type {Erasure[]} */ erasures) => html`<${List} erasures=${erasures} />`} />
      </div>
    </div>`;
}

/** @param {{status: Erasure["status"]}} props */
function Outcome({ status }) {
  if (status === "done") return html`<${Notice} tone="good"><b>The erasure is done.</b><//>`;
  if (status === "skipped") return html`<${Notice} tone="bad"><b>The erasure's batch was skipped, so nothing was erased.</b><//>`;
  return html`<${Notice} tone="info"><b>The erasure is stored, and goes on if you leave this page.</b><//>`;
}

/** @param {{erasures: Erasure[]}} props */
const List = ({ erasures }) => html`
  <${Card} title="Erasures" note="Newest first">
    ${erasures.length
      ? html`
        <ol class="entries">
          ${erasures.map((erasure) => html`
            <li key=${erasure.batch_id}>
              <div class="row">
                <${Status} status=${erasure.status} />
                <span class="grow">A value of <code>${erasure.field}</code></span>
                <span class="muted">batch ${erasure.batch_id}, <${Time} time=${erasure.requested_at} /></span>
              </div>
              <${Findings} erasure=${erasure} />
            </li>`)}
        </ol>`
      : html`<${Empty} title="No erasures yet"><p>Each leaves a record of what it removed, without the value.</p><//>`}
  <//>`;

/** @param {{erasure: Erasure}} props */
function Findings({ erasure: { status, removed, remaining } }) {
  const explain = (/** @type {Item} */ { message }) => html`<p>${message}</p>`;
  return html`
    ${!removed.length && (status === "dry_run" || status === "done") && html`<p class="muted">Nothing was found with this value.</p>`}
    <dl class="changes findings">
      ${removed.length > 0 && html`<dt class="tag bad">${status === "dry_run" ? "to remove" : "removed"}</dt><dd>${removed.map(explain)}</dd>`}
      ${remaining.length > 0 && html`<dt class="tag warning">remaining</dt><dd>${remaining.map(explain)}</dd>`}
    </dl>`;
}
