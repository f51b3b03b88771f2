// Asking before what cannot be undone.

import { Fragment } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { GuardedButton } from "./access.js";
import { Failure, Form } from "./parts.js";

/**
 * @typedef {object} Question
 * @property {string} question
 * @property {() => Promise<unknown>} action
 * @property {boolean} [isReady] Whether the action is offered, once onOpen has ended.
 * @property {() => Promise<unknown>} [onOpen]
 * @property {() => void} [onClose]
 * @property {Children} children
 */

/**
 * A dialog, which opens when it is first rendered, and closes once its action has succeeded.
 * @param {Question & {verb: string, tone?: string}} props
 */
export function Dialog({ question, verb, tone = "danger", action, isReady = true, onOpen, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { busy, error, run } = useAction();
  const id = useId();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    if (onOpen) run(onOpen);
  }, []);
  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose}>
      <${Form} class="stack" onSubmit=${() => run(() => action().then(close))}>
        <h2 id=${id}>${question}</h2>
        ${children}
        <${Failure} error=${error} />
        <div class="row end">
          <button type="button" onClick=${close}>${busy ? "Close" : "Cancel"}</button>
          <button class="primary ${tone}" disabled=${busy || !isReady}>${verb}</button>
        </div>
      <//>
    </dialog>`;
}

/**
 * A button that opens a dialog about some subject. The dialog closes if the subject changes, so that an answer to one
 * question is never taken for the answer to another.
 * @param {{label: string, subject: string, tone?: string, needs?: import("../core/access.js").Need, disabled?: boolean,
 *   show: (onClose: () => void) => Children}} props
 */
export function DialogButton({ label, subject, tone = "danger", needs = "admin", disabled, show }) {
  const [opened, setOpened] = useState(/** @type {{subject: string} | null} */ (null));
  useLayoutEffect(() => setOpened(null), [subject]);
  // A dialog says that it has closed a moment later, by when it may have been opened again.
  const forget = () => setOpened((now) => (now === opened ? null : now));
  return html`
    <${GuardedButton} type="button" class=${tone} needs=${needs} disabled=${disabled} onClick=${() => setOpened({ subject })}>${label}…<//>
    ${opened?.subject === subject && html`<${Fragment} key=${opened}>${show(forget)}<//>`}`;
}

/**
 * A button that asks first. It needs a subject only if its question does not tell one from another.
 * @param {Question & {label: string, subject?: string, needs?: import("../core/access.js").Need, disabled?: boolean}} props
 */
export function Confirm({ label, subject, needs, disabled, onClose, children, ...asked }) {
  /** @param {() => void} forget */
  function show(forget) {
    function closed() {
      forget();
      onClose?.();
    }
    return html`<${Dialog} ...${asked} verb=${label} onClose=${closed}><div class="muted">${children}</div><//>`;
  }
  return html`<${DialogButton} subject=${subject ?? asked.question} ...${{ label, needs, disabled, show }} />`;
}
