import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at } from "../core/json.js";
import { token } from "../core/request.js";
import { href } from "../core/route.js";
import { takesPushes } from "../ui/connectors.js";
import { Checkbox, Failure, Form, Notice, withText } from "../ui/parts.js";
import { fieldsOf, takesJSON, textToPush } from "./tuple.js";
import { correctRow, deleteRow, describeRow } from "./write.js";

/** @import { KeyedSource, Outcome } from "./write.js" */
/** @typedef {{source: KeyedSource, row: Tuple, onDone: (outcome: Outcome) => void, onClose: () => void}} RowProps */

/**
 * Lets the rows of a keyed source be corrected and deleted. For a table's, and any other state, it returns nothing.
 * A dialog lives outside the table, and holds on to its row, because the table's rows move as batches come.
 * @param {TabProps & {shape: StateShape}} props
 * @returns {{actions?: (row: Tuple) => Children, dialog?: Children, notice?: Children}}
 */
export function useRowChanges({ name, job, schema, definition, shape }) {
  const [chosen, setChosen] = useState(/** @type {{row: Tuple, as: (props: RowProps) => Children} | null} */ (null));
  const [outcome, setOutcome] = useState(/** @type {Outcome | null} */ (null));
  const settings = at(definition, "sources", shape.name);
  const declared = schema.sources.find((one) => one.name === shape.name);
  if (!declared || !at(settings, "key") || declared.connector?.kind === "postgres") return {};
  // A correction is a push, which the console can neither sign nor give headers.
  const isCorrectable = takesPushes(declared) && (!declared.connector || token.get()) && !declared.fields.some(({ header }) => header);

  const isRunning = job.status === "running" || job.status === "rebuilding";
  const source = { topology: name, name: shape.name, fields: fieldsOf(declared, shape, definition), version: at(settings, "version"), isRunning };
  /** @param {Tuple} row @param {(props: RowProps) => Children} as */
  function open(row, as) {
    setOutcome(null);
    setChosen({ row, as });
  }
  // A dialog says that it has closed a moment later, by when another row's may be open.
  const forget = () => setChosen((now) => (now === chosen ? null : now));
  return {
    actions: (row) => html`
      ${isCorrectable && html`<button onClick=${() => open(row, Correction)}>Correct…</button>`}
      <button class="danger" onClick=${() => open(row, Deletion)}>Delete row…</button>`,
    dialog: chosen && html`<${chosen.as} key=${chosen} source=${source} row=${chosen.row} onDone=${setOutcome} onClose=${forget} />`,
    notice: outcome && html`
      <${Notice} tone=${outcome.tone}>
        <b>${outcome.message}</b>
        ${outcome.hasDeadLetters && html`<p>There are new <a href=${href("jobs", name, "dead-letters")}>dead letters</a>.</p>`}
      <//>`,
  };
}

/** @param {RowProps & {title: string, verb: string, tone?: string, disabled?: boolean, action: () => Promise<Outcome>, children: Children}} props */
function RowDialog({ title, verb, tone = "", disabled, action, onDone, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { busy, error, run } = useAction();
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  async function submit() {
    onDone(await action());
    dialog.current?.close();
  }
  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose}>
      <${Form} class="stack" onSubmit=${() => run(submit)}>
        <h2 id=${id}>${title}</h2>
        ${children}
        <${Failure} error=${error} />
        <div class="row end">
          <button type="button" onClick=${() => dialog.current?.close()}>${busy ? "Close" : "Cancel"}</button>
          <button class="primary ${tone}" disabled=${busy || disabled}>${verb}</button>
        </div>
      <//>
    </dialog>`;
}

/** @param {RowProps} props */
function Deletion(props) {
  const { source, row } = props;
  return html`
    <${RowDialog} ...${props} title="Delete ${describeRow(source, row)}?" verb="Delete row" tone="danger" action=${() => deleteRow(source, row)}>
      <p class="muted">It leaves ${source.name} and every view that reads it. Any later tuple with its key makes it again.</p>
    <//>`;
}

/**
 * The key cannot be edited: a tuple with another key would be a second row beside this one.
 * @param {RowProps} props
 */
function Correction(props) {
  const { source, row } = props;
  const [stored] = useState(() => new Map(source.fields.map((field) => [field.name, textToPush(field, row.get(field.name) ?? null)])));
  const [texts, setTexts] = useState(stored);
  const isEdited = [...texts].some(([name, text]) => text !== stored.get(name));
  return html`
    <${RowDialog} ...${props} title="Correct ${describeRow(source, row)}" verb="Save" disabled=${!isEdited} action=${() => correctRow(source, row, texts)}>
      ${source.fields.map((field) => html`
        <${Input} field=${field} isVersion=${field.name === source.version} stored=${stored.get(field.name)} text=${texts.get(field.name) ?? null}
          onText=${(/** @type {string | null} */ text) => setTexts((before) => new Map(before).set(field.name, text))} />`)}
      <p class="muted">To change the key, delete this row and push a new one.</p>
      ${source.version && html`
        <p class="muted">A lower ${source.version} is ignored. Raise it, or a repeat of the old tuple will undo this correction.</p>`}
    <//>`;
}

/**
 * @param {{field: import("./tuple.js").SourceField, isVersion: boolean, stored?: string | null, text: string | null,
 *   onText: (text: string | null) => void}} props
 */
function Input({ field, isVersion, stored, text, onText }) {
  const notes = [field.type, field.format, field.zone, field.isKey && "key", isVersion && "version"].filter(Boolean).join(", ");
  const absent = field.hasDefault ? "default" : "null";
  const control = takesJSON(field) || /[\r\n]/.test(stored ?? "") ? "textarea" : "input";
  return html`
    <div class="row entry">
      <label class="field grow">
        <span>${field.name} <span class="type">${notes}</span></span>
        <${control} class="code" data-field=${field.name} spellcheck=${false} autocomplete="off" disabled=${field.isKey}
          placeholder=${text === null ? absent : ""} value=${text ?? ""} onInput=${withText(onText)} />
      </label>
      ${!field.required && !field.isKey && html`
        <${Checkbox} label=${absent} checked=${text === null} onChange=${(/** @type {boolean} */ isAbsent) => onText(isAbsent ? null : (stored ?? ""))} />`}
    </div>`;
}
