// What a topology's definition says of a state.

import { at } from "./json.js";

/**
 * Finds the step that writes a state, unless a view or a keyed source does.
 * @param {Tuple} definition @param {string} state
 * @returns {{stream: string, index: number, settings: Tuple} | undefined}
 */
export function writerOf(definition, state) {
  for (const [stream, whole] of at(definition, "streams") ?? []) {
    for (const [index, step] of (at(whole, "steps") ?? []).entries()) {
      const settings = at(step, "persistent_aggregate") ?? at(step, "partition_persist");
      if (at(settings, "state") === state) return { stream, index, settings };
    }
  }
}

/** @param {Tuple} definition @param {string} state */
const settingsOf = (definition, state) => writerOf(definition, state)?.settings ?? at(definition, "views", state) ?? at(definition, "sources", state);

/** @param {Tuple} definition @param {string} state */
export const hasHistory = (definition, state) => Boolean(at(settingsOf(definition, state), "history"));

/** @param {Tuple} definition @param {string} state */
export const rowsExpire = (definition, state) => Boolean(at(settingsOf(definition, state), "ttl"));
