// The pushes that this page makes. They are kept here, and not by a view, so that they go on wherever the user goes.

import { useLayoutEffect, useState } from "preact/hooks";
import { listJobs, pathOf } from "../core/api.js";
import { sleep } from "../core/hooks.js";
import { isTransient, request } from "../core/request.js";
import { contentTypeOf } from "./format.js";

/**
 * @typedef {object} Order
 * @property {string} name The topology's.
 * @property {number} jobID
 * @property {string} source
 * @property {File | string} data A file is uploaded, and text is one push.
 * @property {Format} format
 * @property {string} charset
 * @property {boolean} skip Whether invalid tuples become dead letters.
 *
 * @typedef {object} Progress
 * @property {string} key The idempotency key.
 * @property {boolean} again Whether a file is to be stored even if the source has it.
 * @property {AbortController} controller
 * @property {number} sent The bytes of a file.
 * @property {Error} [waitingFor] Why it is being sent once more.
 * @property {UploadReceipt} [receipt]
 * @property {Error} [error]
 * @property {boolean} [isShown] Whether its own tab is open.
 * @property {boolean} [isSeen] Whether the user has been shown how it ended.
 *
 * @typedef {Order & Progress} Upload
 */

const tries = 8;

/** The latest for each source of each job. @type {Upload[]} */
let uploads = [];
const changes = new EventTarget();

/** @param {Upload} upload @param {Partial<Progress>} change */
export function update(upload, change) {
  Object.assign(upload, change);
  changes.dispatchEvent(new Event("change"));
}

export function useUploads() {
  const [, setLast] = useState(/** @type {Event | null} */ (null));
  useLayoutEffect(() => {
    changes.addEventListener("change", setLast);
    return () => changes.removeEventListener("change", setLast);
  }, []);
  return uploads;
}

/** @param {Upload} upload */
export const isRunning = ({ receipt, error }) => !receipt && !error;

/** Whether it ended with no word from the server on what is stored. @param {Upload} upload */
export const isInDoubt = ({ error, controller }) => Boolean(error) && (isTransient(error) || controller.signal.aborted);

/** @param {Upload} upload */
export const stop = ({ controller }) => controller.abort(new Error("The push was stopped."));

/** @param {Order} order */
export function requestOf({ name, source, data, format, charset, skip }) {
  const query = { wait: true, on_error: skip ? "skip" : null };
  return typeof data === "string"
    ? { path: pathOf(name, "sources", source), query, contentType: contentTypeOf({ format }) }
    : { path: pathOf(name, "sources", source, "files"), query: { name: data.name, ...query }, contentType: contentTypeOf({ format, charset }) };
}

/**
 * Starts a push, unless one to that source is running. After one that is in doubt, the same data is the same attempt.
 * @param {Order} order @param {boolean} again
 */
export function start(order, again) {
  const last = uploads.find(({ jobID, source }) => jobID === order.jobID && source === order.source);
  if (last && isRunning(last)) return;
  const attempt = last?.data === order.data && isInDoubt(last) ? last : { key: crypto.getRandomValues(new BigUint64Array(2)).join("-"), again };
  /** @type {Upload} */
  const upload = { ...order, key: attempt.key, again: attempt.again, controller: new AbortController(), sent: 0 };
  uploads = [...uploads.filter((other) => other !== last), upload];
  update(upload, {});
  sendUntilAnswered(upload).then((receipt) => update(upload, { receipt }), (error) => update(upload, { error }));
}

/** @param {Upload} upload */
async function sendUntilAnswered(upload) {
  const { signal } = upload.controller;
  for (let failures = 0; ; failures++) {
    try {
      if (failures && !(await listJobs(signal)).some(({ job }) => job.id === upload.jobID)) throw new Error("The job has been deleted.");
      return await send(upload);
    } catch (error) {
      if (!isTransient(error) || (failures >= tries && error.status !== 429)) throw error;
      update(upload, { waitingFor: error });
      const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
      await Promise.race([stopped, sleep(1000 * Math.max(error.retryAfter, Math.min(failures, tries)))]);
    }
  }
}

/** @param {Upload} upload @returns {Promise<UploadReceipt>} */
async function send(upload) {
  const { data, key, again, controller } = upload;
  const { path, query, contentType } = requestOf(upload);
  const headers = { "Content-Type": contentType, "Idempotency-Key": key };
  const options = { method: "POST", query: { ...query, timeout: "3s" }, headers, body: data, signal: controller.signal };
  if (typeof data === "string") return (await request(path, options)).json();
  // A browser sends no file that has been saved since it was chosen, and reports that as it does a broken connection.
  await data.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error(`${data.name} has changed since you chose it. Choose it again.`)));
  const onSent = (/** @type {number} */ sent) => update(upload, { sent, waitingFor: undefined });
  return (await request(path, { ...options, query: { ...options.query, again }, onSent })).json();
}

addEventListener("beforeunload", (event) => uploads.some(isRunning) && event.preventDefault());
