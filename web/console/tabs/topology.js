import { useEffect } from "preact/hooks";
import { denial } from "../core/access.js";
import { getTopology } from "../core/api.js";
import { useKept, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Editor, Viewer } from "../editor/editor.js";
import { basisOf } from "../editor/put.js";
import { Shown } from "../ui/reading.js";

/** @typedef {{text: string, basis: import("../editor/put.js").Basis}} Edit */

/**
 * A draft has the version that it began from, so that it cannot undo someone else's update.
 * @param {Listed & {plan?: Plan, definition?: Tuple, params: URLSearchParams}} props
 */
export function TopologyTab({ name, job, plan, definition, params }) {
  const [draft, setDraft] = /** @type {typeof useKept<Edit>} */ (useKept)(`draft of ${name} ${job.id}`);
  const reading = useLive((signal) => getTopology(name, signal), [name], Date.now);
  const isStored = reading.fresh && draft?.text === reading.data?.document;
  useEffect(() => {
    if (isStored) setDraft(null);
  }, [isStored]);

  /** @param {Edit | null} next */
  function reload(next) {
    setDraft(next);
    reading.refresh();
  }
  /** @param {Topology} stored */
  function show(stored) {
    if (denial("admin")) return html`<${Viewer} text=${stored.document} plan=${plan} definition=${definition} />`;
    const { text, basis } = draft ?? { text: stored.document, basis: basisOf(stored) };
    /** @param {Update} update */
    const onApplied = ({ etag }) => reload({ text, basis: { ...basisOf(stored), etag, sent: text } });
    return html`
      <${Editor} ...${{ name, text, basis, params, onApplied }} job=${reading.fresh ? stored.job : undefined} etag=${stored.etag}
        edited=${text !== stored.document} verb="Apply"
        onText=${(/** @type {string} */ next) => setDraft({ text: next, basis })} onReset=${() => reload(null)} />`;
  }
  return html`<${Shown} reading=${reading} show=${show} />`;
}
