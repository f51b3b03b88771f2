import { useEffect, useState } from "preact/hooks";
import { getTopology } from "../core/api.js";
import { useKept, useLatest } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Editor } from "../editor/editor.js";
import { Failure, Loading } from "../ui/parts.js";

/**
 * A draft has the ETag of the version that it began from, so that it cannot undo someone else's update.
 * @param {TabProps} props
 */
export function TopologyTab({ name, version, job, params }) {
  const [draft, setDraft] = /** @type {typeof useKept<{text: string, etag: string}>} */ (useKept)(`draft of ${name}`);
  const [loads, setLoads] = useState(0);
  const { data: stored, error } = useLatest((signal) => getTopology(name, signal), [version, job.status, loads]);
  const isStored = draft?.text === stored?.document;
  useEffect(() => {
    if (isStored) setDraft(null);
  }, [isStored]);
  if (!stored) return error ? html`<${Failure} error=${error} />` : html`<${Loading} />`;

  const { text, etag } = draft ?? { text: stored.document, etag: stored.etag };
  /** @param {{text: string, etag: string} | null} next */
  function reload(next) {
    setDraft(next);
    setLoads(loads + 1);
  }
  return html`
    <${Editor} name=${name} etag=${etag} text=${text} edited=${!isStored && draft !== null} verb="Apply" params=${params}
      isComputing=${job.rebuild?.error === null}
      onText=${(/** @type {string} */ next) => setDraft({ text: next, etag })} onReset=${() => reload(null)}
      onApplied=${(/** @type {Update} */ update) => reload({ text, etag: update.etag })} />`;
}
