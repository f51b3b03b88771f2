import { push } from "../core/api.js";
import { sleep } from "../core/hooks.js";
import { Problem, hasStatus, isTransient } from "../core/request.js";
import { formats } from "./format.js";
import { piecesOf } from "./split.js";

/**
 * @typedef {object} Upload
 * @property {string} name The topology's.
 * @property {Shape} source
 * @property {File} file
 * @property {import("./format.js").Format} format
 * @property {boolean} skip Whether invalid tuples become dead letters.
 *
 * @typedef {Receipt & {bytes: number, waitingFor?: Error}} Progress
 *
 * @typedef {object} Attempt
 * @property {string} id
 * @property {number} started
 * @property {boolean[]} skips The `skip` of each piece that is stored, or may be. A repeat must have the same.
 */

/** Half of what a server takes by default. */
export const pieceBytes = 32 << 20;
const keysLast = 24 * 3600 * 1000;
const tries = 8;

/** @param {Upload} upload */
const keyOf = ({ name, source, file, format }) => JSON.stringify(["push 1", name, source.name, file.name, file.size, file.lastModified, format]);

/**
 * The attempt at this upload that has not finished, in this page or an earlier one.
 * @param {Upload} upload
 * @returns {Attempt | null}
 */
export const unfinished = (upload) => JSON.parse(localStorage.getItem(keyOf(upload)) ?? "null");

/** @param {Upload} upload @param {Attempt | null} attempt */
function remember(upload, attempt) {
  if (attempt?.skips.length) localStorage.setItem(keyOf(upload), JSON.stringify(attempt));
  else localStorage.removeItem(keyOf(upload));
}

/**
 * Pushes a file. Until that has succeeded, another call sends the same pieces with the same idempotency keys,
 * so the server stores only those that it lacks.
 * @param {Upload} upload
 * @param {(progress: Progress) => void} report
 * @param {AbortSignal} signal
 */
export async function pushFile(upload, report, signal) {
  const attempt = unfinished(upload) ?? { id: crypto.getRandomValues(new BigUint64Array(2)).join("-"), started: Date.now(), skips: [] };
  /** @type {Progress} */
  let total = { bytes: 0, accepted: 0, rejected: 0, ignored_fields: [] };
  let index = 0;
  report(total);
  if (Date.now() - attempt.started > keysLast) {
    remember(upload, null);
    throw new Error("A push of this file stopped more than a day ago, too long to go on with it. Pushing again counts the whole file anew.");
  }
  for await (const { body, end, lineOffset } of piecesOf(upload.file, upload.format, upload.source.fields, pieceBytes)) {
    let mayBeStored = index < attempt.skips.length;
    const query = {
      on_error: (attempt.skips[index] ??= upload.skip) ? "skip" : "fail",
      line_offset: lineOffset,
      tuple_offset: total.accepted + total.rejected,
      ...(end === upload.file.size && { wait: true, timeout: "3s" }),
    };
    const headers = { "Content-Type": formats[upload.format].type, "Idempotency-Key": `${attempt.id}-${index++}` };
    /** @param {Error} waitingFor */
    const onWait = (waitingFor) => {
      mayBeStored = true;
      report({ ...total, waitingFor });
    };
    remember(upload, attempt);
    try {
      total = add(total, await insist(() => push(upload.name, upload.source.name, { query, headers, body, signal }), onWait), end);
    } catch (error) {
      const isRefused = hasStatus(error, 422) || (error instanceof Problem && !mayBeStored);
      if (isRefused) remember(upload, { ...attempt, skips: attempt.skips.slice(0, index - 1) });
      throw error;
    }
    report(total);
  }
  remember(upload, null);
}

/** @param {() => Promise<Receipt>} send @param {(cause: Error) => void} onWait */
async function insist(send, onWait) {
  for (let failures = 1; ; failures++) {
    try {
      return await send();
    } catch (error) {
      if (!isTransient(error) || (failures >= tries && error.status !== 429)) throw error;
      onWait(error);
      await sleep(1000 * Math.max(error.retryAfter, Math.min(failures, tries)));
    }
  }
}

/** @param {Progress} total @param {Receipt} receipt @param {number} bytes @returns {Progress} */
const add = (total, receipt, bytes) => ({
  bytes,
  accepted: total.accepted + receipt.accepted,
  rejected: total.rejected + receipt.rejected,
  ignored_fields: [...new Set([...total.ignored_fields, ...receipt.ignored_fields])],
  dead_letters: receipt.dead_letters,
});
