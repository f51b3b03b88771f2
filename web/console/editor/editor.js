import { useLayoutEffect, useState } from "preact/hooks";
import { putTopology } from "../core/api.js";
import { plural } from "../core/format.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { hasStatus } from "../core/request.js";
import { setParams } from "../core/route.js";
import { Confirm } from "../ui/confirm.js";
import { Empty, Failure, Notice } from "../ui/parts.js";
import { WholePlan } from "../ui/plan.js";
import { Changes } from "./changes.js";
import { useCheck } from "./check.js";
import { Code } from "./code.js";
import { Trial } from "./trial.js";

/**
 * @typedef {object} EditorProps
 * @property {string} name
 * @property {string} [etag] That of the version to replace. With none, the topology is new.
 * @property {string} text
 * @property {boolean} edited
 * @property {string} [sample] Tuples for the dry run.
 * @property {boolean} [isComputing] Whether the job computes a new version, which does not serve yet.
 * @property {string} verb What the button that applies the text says.
 * @property {URLSearchParams} params
 * @property {(text: string) => void} onText
 * @property {() => void} onReset
 * @property {(update: Update) => void} onApplied
 */

/** @param {EditorProps} props */
export function Editor({ name, etag, text, edited, sample, isComputing, verb, params, onText, onReset, onApplied }) {
  const check = useCheck(name, text, etag);
  const { update, isValid } = check;
  const { busy, error, run } = useAction();
  const [applied, setApplied] = useState(/** @type {string | null} */ (null));
  const isApplied = applied === text;
  useLayoutEffect(() => setApplied(null), [text]);
  // The same text is an update if a table that it follows has other columns by now.
  const isChange = edited || (!isComputing && update?.action !== "none");
  const isReady = isValid && !busy && !isApplied && (isChange || !etag);
  const loses = Boolean(update?.dropped.length);

  /** @param {{discard?: true, rebuild?: string | true}} query */
  async function put(query) {
    const done = await putTopology(name, text, etag, { query });
    setApplied(text);
    onApplied(done);
  }
  const apply = () => isReady && !loses && run(() => put({}));
  const status = isApplied ? (isComputing ? "Accepted, being computed" : "Applied") : edited && etag ? "Valid, not applied" : "Valid";
  const obstacle = check.obstacle ?? error;
  const conflict = etag
    ? "Someone else has updated this topology. Copy your edits, and discard them to see theirs."
    : `There is a job named ${name} already: choose another name.`;

  return html`
    ${hasStatus(obstacle, 412)
      ? html`<${Notice} tone="warning">${conflict}<//>`
      : html`<${Failure} error=${obstacle} />`}
    <div class="editor">
      <section class="card">
        <header>
          <span class="verdict grow ${isValid ? "good" : check.isFaulty ? "bad" : ""}" role="status">
            ${check.isFaulty ? plural(check.marks.length, "error") : isValid ? status : check.fresh ? "Not checked" : "Checking…"}
          </span>
          ${edited && html`
            <${Confirm} label="Discard" question="Discard your edits?" action=${async () => onReset()}>They have not been applied.<//>`}
          <button class="primary" disabled=${!isReady || loses} onClick=${apply}>${verb}</button>
        </header>
        <${Code} text=${text} marks=${check.marks} onText=${onText} onSubmit=${apply} />
      </section>
      <div class="stack ${check.isFaulty ? "stale" : ""}">
        ${(update?.action === "update" || update?.action === "rebuild") && !isApplied && html`
          <${Changes} update=${update} disabled=${!isReady}
            onRebuild=${(/** @type {string | true} */ rebuild) => run(() => put({ rebuild }))}
            onLossyRebuild=${(/** @type {string | true} */ rebuild) => put({ rebuild, discard: true })}
            onDiscard=${() => put({ discard: true })} />`}
        <${Preview} plan=${check.plan} definition=${update?.definition} sample=${sample} isTrial=${params.has("dry-run")} />
      </div>
    </div>`;
}

/** @param {{plan?: Plan, definition?: Tuple, sample?: string, isTrial: boolean}} props */
function Preview({ plan, definition, sample = "", isTrial }) {
  const [typed, setTyped] = useState(/** @type {Map<string, string>} */ (new Map()));
  useLayoutEffect(() => setTyped(new Map()), [sample]);
  return html`
    <section class="card">
      <header>
        <div class="switcher">
          <button aria-pressed=${!isTrial} onClick=${() => setParams({ "dry-run": "" })}>Plan</button>
          <button aria-pressed=${isTrial} onClick=${() => setParams({ "dry-run": "on" })}>Dry run</button>
        </div>
      </header>
      ${!plan || !definition
        ? html`<${Empty} title="No plan yet"><p>It appears once the topology has been checked, and has no errors.</p><//>`
        : isTrial
          ? html`<${Trial} definition=${definition} sample=${sample} typed=${typed} onTyped=${setTyped} />`
          : html`<${WholePlan} plan=${plan} definition=${definition} />`}
    </section>`;
}
