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

export const windowBounds = ["window_start", "window_end"];

/**
 * How far apart the topology puts the times of a state's field, if it says so: by date_trunc, date_bin or a window.
 * @param {Tuple} definition @param {string} state @param {string} field @param {string} [expression] what computes the field
 * @returns {string | undefined}
 */
export function spacingOf(definition, state, field, expression = "") {
  if (!windowBounds.includes(field)) return /^\(*date_(?:trunc|bin)\(\s*(?:interval\s*)?'([^']*)'/i.exec(expression)?.[1];
  const writer = writerOf(definition, state);
  for (const [name, stream] of at(definition, "streams") ?? []) {
    for (const window of (at(stream, "steps") ?? []).map((/** @type {Json} */ step) => at(step, "window"))) {
      if (window && (name === writer?.stream || at(window, "state") === state)) return at(window, "slide") ?? at(window, "size");
    }
  }
}
