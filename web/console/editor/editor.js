import { useLayoutEffect, useState } from "preact/hooks";
import { denial } from "../core/access.js";
import { plural } from "../core/format.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { hasStatus } from "../core/request.js";
import { setParams } from "../core/route.js";
import { GuardedButton } from "../ui/access.js";
import { Confirm } from "../ui/confirm.js";
import { Card, Empty, Failure, Notice } from "../ui/parts.js";
import { WholePlan } from "../ui/plan.js";
import { Changes } from "./changes.js";
import { useCheck } from "./check.js";
import { Code } from "./code.js";
import { put } from "./put.js";
import { Rebuild } from "./rebuild.js";
import { Trial } from "./trial.js";

/** @import { Options, Query } from "../core/request.js" */

/**
 * @typedef {object} EditorProps
 * @property {string} name
 * @property {import("./put.js").Basis} [basis] The version to replace. With none, the topology is new.
 * @property {string} [etag] The stored topology's, as it was last read.
 * @property {Job} [job] Its job, unless that has not been read since the last change from here.
 * @property {string} text
 * @property {boolean} edited
 * @property {string} [sample] Tuples for the dry run.
 * @property {string} verb What the button that applies the text says.
 * @property {URLSearchParams} params
 * @property {(text: string) => void} onText
 * @property {() => void} onReset
 * @property {(update: Update) => void} onApplied
 */

/** @param {EditorProps} props */
export function Editor({ name, basis, etag, job, text, edited, sample, verb, params, onText, onReset, onApplied }) {
  const isComputing = job?.status === "rebuilding";
  const check = useCheck(name, text, basis, [etag, isComputing]);
  const { update, isValid } = check;
  const { busy, error, run } = useAction([text, etag]);
  const [applied, setApplied] = useState(/** @type {string | null} */ (null));
  useLayoutEffect(() => setApplied(null), [text]);
  const outcome = text === applied || text === basis?.sent ? outcomeOf(job, edited) : undefined;
  // The same text is an update if a table that it follows has other columns by now.
  const isChange = edited || (!isComputing && update?.action !== "none");
  const isReady = isValid && !busy && !outcome && (isChange || !basis);
  const loses = Boolean(update?.dropped.length);

  /** @param {Query} query */
  async function send(query) {
    const done = await put(name, text, basis, { query });
    setApplied(text);
    onApplied(done);
  }
  const apply = () => isReady && !loses && run(() => send({}));
  const status = outcome ?? (edited && basis ? "Valid, not applied" : "Valid");
  const obstacle = check.obstacle ?? error;

  return html`
    ${hasStatus(obstacle, 412)
      ? (edited || !basis) && html`<${Notice} tone="warning">${obstacle?.message}${basis && " To see it as it is stored, copy your edits and discard them."}<//>`
      : html`<${Failure} error=${obstacle} />`}
    <div class="editor">
      <section class="card">
        <header>
          <span class="verdict grow ${isValid ? "good" : check.isFaulty ? "bad" : ""}" role="status">
            ${check.isFaulty ? plural(check.marks.length, "error") : isValid ? status : check.fresh ? "Not checked" : "Checking…"}
          </span>
          ${edited && html`
            <${Confirm} label="Discard" question="Discard your edits?" action=${async () => onReset()}>They have not been applied.<//>`}
          ${basis && html`
            <${Rebuild} subject=${text} disabled=${check.isFaulty || busy} start=${send}
              rehearse=${(/** @type {Options} */ options) => put(name, text, basis, options)} />`}
          <button class="primary" disabled=${!isReady || loses} onClick=${apply}>${verb}</button>
        </header>
        <${Code} text=${text} marks=${check.marks} onText=${onText} onSubmit=${apply} />
      </section>
      <div class="stack ${check.isStale ? "stale" : ""}">
        ${(update?.action === "update" || update?.action === "rebuild") && !outcome && html`
          <${Changes} update=${update} disabled=${!isReady} onDiscard=${() => send({ discard: true })} />`}
        <${Preview} ...${update?.proposed} sample=${sample} isTrial=${params.has("dry-run") && !denial("server")} />
      </div>
    </div>`;
}

/**
 * Says what has become of a text that the server has accepted. It returns nothing if its rebuild has failed or was ended.
 * @param {Job | undefined} job @param {boolean} edited whether another text is stored
 */
function outcomeOf(job, edited) {
  if (!job) return "Accepted";
  if (job.status === "rebuilding") return "Accepted, being computed";
  return edited || job.rebuild ? undefined : "Applied";
}

/**
 * Stands in for the editor if the token cannot update the topology.
 * @param {{text: string, plan?: Plan, definition?: Tuple}} props
 */
export const Viewer = ({ text, plan, definition }) => html`
  <div class="editor">
    <section class="card">
      <header>
        <span class="muted grow">${denial("admin")}</span>
        <${GuardedButton} needs="admin">Rebuild…<//>
        <${GuardedButton} needs="admin" class="primary">Apply<//>
      </header>
      <${Code} text=${text} marks=${[]} />
    </section>
    ${plan && html`<${Card} title="Plan"><${WholePlan} plan=${plan} definition=${definition} /><//>`}
  </div>`;

/** @param {{plan?: Plan, definition?: Tuple, sample?: string, isTrial: boolean}} props */
function Preview({ plan, definition, sample = "", isTrial }) {
  const [typed, setTyped] = useState(/** @type {Map<string, string>} */ (new Map()));
  useLayoutEffect(() => setTyped(new Map()), [sample]);
  return html`
    <section class="card">
      <header>
        <div class="switcher">
          <button aria-pressed=${!isTrial} onClick=${() => setParams({ "dry-run": "" })}>Plan</button>
          <${GuardedButton} needs="server" aria-pressed=${isTrial} onClick=${() => setParams({ "dry-run": "on" })}>Dry run<//>
        </div>
      </header>
      ${!plan || !definition
        ? html`<${Empty} title="No plan yet"><p>It appears once the topology has been checked, and has no errors.</p><//>`
        : isTrial
          ? html`<${Trial} definition=${definition} sample=${sample} typed=${typed} onTyped=${setTyped} />`
          : html`<${WholePlan} plan=${plan} definition=${definition} />`}
    </section>`;
}
