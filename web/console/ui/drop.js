import { useState } from "preact/hooks";
import { html } from "../core/html.js";

/**
 * Takes a file that is dropped on it, or chosen by a click or a key.
 * @param {{onFile: (file: File) => void, children: Children}} props
 */
export function Drop({ onFile, children }) {
  const [over, setOver] = useState(false);
  const [crowded, setCrowded] = useState(false);

  /** @param {FileList | null | undefined} files */
  function take(files) {
    setOver(false);
    setCrowded((files?.length ?? 0) > 1);
    if (files?.length === 1) onFile(files[0]);
  }
  /** @param {EventOn<HTMLInputElement>} event */
  function choose({ currentTarget }) {
    take(currentTarget.files);
    currentTarget.value = ""; // so that the same file can be chosen again
  }
  return html`
    <label class="drop ${over ? "over" : ""}" onDragOver=${() => setOver(true)} onDragLeave=${() => setOver(false)}
      onDrop=${(/** @type {DragEvent} */ event) => take(event.dataTransfer?.files)}>
      <input class="unseen" type="file" onChange=${choose} />
      ${children}
      ${crowded && html`<span class="failures" role="alert">Drop one file at a time.</span>`}
    </label>`;
}

// The browser would leave the console to open a dropped file.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

/** @typedef {{file: File, format?: Format, charset?: string}} Handed */

/** @type {Handed | undefined} */
let handed;

/** Carries a file, and what is known of it, to the view that opens next. */
export const handover = {
  /** @param {Handed | undefined} next */
  give: (next) => (handed = next),
  take() {
    const taken = handed;
    handed = undefined;
    return taken;
  },
};
