import { useRef } from "preact/hooks";
import { getTopology } from "../core/api.js";
import { html } from "../core/html.js";
import { basisOf, put } from "../editor/put.js";
import { Rebuild } from "../editor/rebuild.js";

/** @import { Options, Query } from "../core/request.js" */

/**
 * Rebuilds one state, with the topology as it was when the question was asked.
 * @param {{name: string, state: string, disabled: boolean}} props
 */
export function RebuildState({ name, state, disabled }) {
  const asked = useRef(/** @type {Topology | null} */ (null));
  /** @param {Options} options */
  async function rehearse(options) {
    asked.current = await getTopology(name, options.signal);
    return put(name, asked.current.document, basisOf(asked.current), options);
  }
  const start = async (/** @type {Query} */ query) => asked.current && put(name, asked.current.document, basisOf(asked.current), { query });
  return html`<${Rebuild} subject=${state} ...${{ state, disabled, rehearse, start }} />`;
}
