import { useId, useRef } from "preact/hooks";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Failure } from "./parts.js";

/**
 * A button for what cannot be undone, which asks first.
 * @param {{label: string, question: string, action: () => Promise<unknown>, disabled?: boolean, isReady?: boolean,
 *   onOpen?: () => Promise<unknown>, onClose?: () => void, children: Children}} props The action is offered once onOpen has ended, if it isReady.
 */
export function Confirm({ label, question, action, disabled, isReady = true, onOpen, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const { busy, error, run } = useAction();
  const id = useId();
  const close = () => dialog.current?.close();
  function open() {
    dialog.current?.showModal();
    if (onOpen) run(onOpen);
  }
  return html`
    <button class="danger" disabled=${disabled} onClick=${open}>${label}…</button>
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose}>
      <div class="stack">
        <h2 id=${id}>${question}</h2>
        <div class="muted">${children}</div>
        <${Failure} error=${error} />
        <div class="row end">
          <button onClick=${close}>Cancel</button>
          <button class="primary danger" disabled=${busy || !isReady} onClick=${() => run(() => action().then(close))}>${label}</button>
        </div>
      </div>
    </dialog>`;
}
