import { useState } from "preact/hooks";
import { html } from "../core/html.js";
import { at } from "../core/json.js";
import { token } from "../core/request.js";
import { href } from "../core/route.js";
import { GuardedButton } from "../ui/access.js";
import { Dialog } from "../ui/confirm.js";
import { takesPushes } from "../ui/connectors.js";
import { Checkbox, Notice, withText } from "../ui/parts.js";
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
      ${isCorrectable && html`<${GuardedButton} needs="push" onClick=${() => open(row, Correction)}>Correct…<//>`}
      <${GuardedButton} needs="admin" class="danger" onClick=${() => open(row, Deletion)}>Delete row…<//>`,
    dialog: chosen && html`<${chosen.as} key=${chosen} source=${source} row=${chosen.row} onDone=${setOutcome} onClose=${forget} />`,
    notice: outcome && html`
      <${Notice} tone=${outcome.tone}>
        <b>${outcome.message}</b>
        ${outcome.hasDeadLetters && html`<p>There are new <a href=${href("jobs", name, "dead-letters")}>dead letters</a>.</p>`}
      <//>`,
  };
}

/** @param {RowProps} props */
function Deletion({ source, row, onDone, onClose }) {
  return html`
    <${Dialog} question="Delete ${describeRow(source, row)}?" verb="Delete row" action=${() => deleteRow(source, row).then(onDone)} onClose=${onClose}>
      <p class="muted">It leaves ${source.name} and every view that reads it. Any later tuple with its key makes it again.</p>
    <//>`;
}

/**
 * The key cannot be edited: a tuple with another key would be a second row beside this one.
 * @param {RowProps} props
 */
function Correction({ source, row, onDone, onClose }) {
  const [stored] = useState(() => new Map(source.fields.map((field) => [field.name, textToPush(field, row.get(field.name) ?? null)])));
  const [texts, setTexts] = useState(stored);
  const isEdited = [...texts].some(([name, text]) => text !== stored.get(name));
  return html`
    <${Dialog} question="Correct ${describeRow(source, row)}" verb="Save" tone="" isReady=${isEdited}
      action=${() => correctRow(source, row, texts).then(onDone)} onClose=${onClose}>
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
