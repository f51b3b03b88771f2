import { sleep, useLatest } from "../core/hooks.js";
import { faultsOf, hasStatus } from "../core/request.js";
import { put } from "./put.js";

const typingPause = 250;

/**
 * The name under which to put a new topology. If it is not the document's, the server says what is wrong with that.
 * @param {string} text
 */
export function nameIn(text) {
  const pattern = /^\s*\{/.test(text) ? /["']?name["']?\s*:\s*["']?([a-z][\w-]*)/ : /^["']?name["']?\s*:\s*["']?([a-z][\w-]*)/m;
  return pattern.exec(text)?.[1] ?? "untitled";
}

/**
 * Asks the server what putting a text would do, once typing has paused. The last valid text's answer stays.
 * @param {string} name @param {string} text @param {import("./put.js").Basis | undefined} basis
 * @param {unknown[]} circumstances what else the answer depends on
 */
export function useCheck(name, text, basis, circumstances) {
  /** @param {AbortSignal} signal */
  async function check(signal) {
    await sleep(typingPause);
    return put(name, text, basis, { query: { dry_run: true }, signal });
  }
  const { data: update, error, fresh, isSlow } = useLatest(check, [name, text, basis?.etag, ...circumstances]);
  const isFaulty = hasStatus(error, 400, 413, 422);
  /** @type {import("./code.js").Mark[]} */
  const marks = error
    ? faultsOf(error).flatMap((fault) => (isFaulty ? [{ ...fault, tone: "bad" }] : []))
    : (update?.warnings ?? []).map((fault) => ({ ...fault, tone: "warning" }));
  return {
    update, marks, fresh, isFaulty,
    isValid: fresh && !error,
    // The update is then that of an earlier text.
    isStale: Boolean(error) || isSlow,
    obstacle: isFaulty ? undefined : error,
  };
}
