import { useState } from "preact/hooks";
import { getTopology, putTopology } from "../core/api.js";
import { html } from "../core/html.js";
import { ChangeList } from "../editor/changes.js";
import { Confirm } from "../ui/confirm.js";
import { Notice } from "../ui/parts.js";

/**
 * Rebuilds one state, with the topology as it was when the question was asked.
 * @param {{name: string, state: string, disabled: boolean}} props
 */
export function RebuildState({ name, state, disabled }) {
  const [trial, setTrial] = useState(/** @type {Topology & {update: Update} | null} */ (null));
  async function tryOut() {
    setTrial(null);
    const topology = await getTopology(name);
    setTrial({ ...topology, update: await putTopology(name, topology.document, topology.etag, { query: { rebuild: state, dry_run: true } }) });
  }
  const rebuild = async () => trial && putTopology(name, trial.document, trial.etag, { query: { rebuild: state } });
  return html`
    <${Confirm} label="Rebuild" question="Rebuild ${state}?" disabled=${disabled} onOpen=${tryOut} action=${rebuild} isReady=${Boolean(trial && !trial.update.refusal)}>
      <p>It and what depends on it are counted again from the retained log. The present rows serve meanwhile.</p>
      ${trial && html`<${ChangeList} update=${trial.update} />`}
      ${trial?.update.refusal && html`<${Notice} tone="warning">${trial.update.refusal}<//>`}
    <//>`;
}
