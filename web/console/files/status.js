// How a push stands, as its own tab and every other page show it.

import { count, plural, size } from "../core/format.js";
import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Notice } from "../ui/parts.js";
import { isRunning, stop, update, useUploads } from "./uploads.js";

/** @import { Upload } from "./uploads.js" */

/** @param {{upload: Upload, children?: Children}} props */
export function Sending({ upload, children }) {
  const { data, sent, waitingFor } = upload;
  const total = typeof data === "string" ? 0 : data.size;
  return html`
    <div class="row">
      <progress class="grow" aria-label="Bytes sent" ...${total > 0 && { max: total, value: sent }} />
      <span class="muted">${waitingFor ? `${waitingFor.message} Trying again…` : sent < total ? `${size(sent)} of ${size(total)}` : "Storing…"}</span>
      <button onClick=${() => stop(upload)}>Stop</button>
      ${children}
    </div>`;
}

/** @param {UploadReceipt} receipt */
export function summaryOf({ accepted, rejected, skipped }) {
  if (skipped && !accepted && !rejected) return "Nothing was pushed: the source has this file already.";
  return `Pushed ${plural(accepted, "tuple")}${rejected ? `, and skipped ${count(rejected)} invalid` : ""}.`;
}

/**
 * The pushes that are running, or whose end the user has not seen, but for the one that the page itself shows.
 * @param {{jobs: Listed[]}} props
 */
export function Uploads({ jobs }) {
  return useUploads().filter(({ isSeen, isShown }) => !isSeen && !isShown).map((upload) => {
    const { name, jobID, source, data, receipt, error } = upload;
    const what = html`${typeof data === "string" ? "pasted tuples" : data.name} to ${name}`;
    const link = jobs.some(({ job }) => job.id === jobID) && html`<a class="button" href=${href("jobs", name, "push", source)}>Show</a>`;
    const actions = !isRunning(upload) && html`${link}<button onClick=${() => update(upload, { isSeen: true })}>Dismiss</button>`;
    const [tone, body] = error
      ? ["bad", html`<b>The push of ${what} did not finish.</b><p>${error.message}</p>`]
      : receipt
        ? [receipt.rejected ? "warning" : "good", html`<b>The push of ${what} has ended.</b><p>${summaryOf(receipt)}</p>`]
        : ["info", html`<b>Pushing ${what}. Keep the console open.</b><${Sending} upload=${upload}>${link}<//>`];
    return html`<${Notice} key=${upload.key} tone=${tone} actions=${actions}>${body}<//>`;
  });
}
