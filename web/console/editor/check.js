import { dryRun, putTopology } from "../core/api.js";
import { sleep, useLatest } from "../core/hooks.js";
import { faultsOf, hasStatus } from "../core/request.js";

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
 * @param {string} name @param {string} text @param {string | undefined} etag
 */
export function useCheck(name, text, etag) {
  /** @param {AbortSignal} signal */
  async function check(signal) {
    await sleep(typingPause);
    const update = await putTopology(name, text, etag, { query: { dry_run: true }, signal });
    // A token that is bound to one topology may update it, but not make dry runs.
    const run = await dryRun(update.definition, new Map(), signal).catch((error) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
    return { update, plan: run?.plan };
  }
  const { data, error, fresh } = useLatest(check, [name, text, etag]);
  const isFaulty = hasStatus(error, 400, 413, 422);
  /** @type {import("./code.js").Mark[]} */
  const marks = error
    ? faultsOf(error).flatMap((fault) => (isFaulty ? [{ ...fault, tone: "bad" }] : []))
    : (data?.update.warnings ?? []).map((fault) => ({ ...fault, tone: "warning" }));
  return { ...data, marks, fresh, isFaulty, isValid: fresh && !error, obstacle: isFaulty ? undefined : error };
}
