import { useState } from "preact/hooks";
import { html } from "../core/html.js";
import { Confirm } from "../ui/confirm.js";
import { Card, Select } from "../ui/parts.js";

/** @param {Item} item */
const nameOf = ({ path }) => path.replace(/^(states|views)\./, "");

/** @param {Item} item */
const explain = (item) => html`<p><code>${nameOf(item)}</code> <span class="muted">${item.message.replace(`${item.path}: `, "")}</span></p>`;

/** @param {{update: Update}} props */
export const ChangeList = ({ update: { dropped, added, rebuilt, kept } }) => html`
  <dl class="changes">
    ${dropped.length > 0 && html`<dt class="tag bad">dropped</dt><dd>${dropped.map(explain)}</dd>`}
    ${added.length > 0 && html`<dt class="tag info">added</dt><dd>${added.map(explain)}</dd>`}
    ${rebuilt.length > 0 && html`<dt class="tag info">computed</dt><dd>${rebuilt.map(explain)}</dd>`}
    ${kept.length > 0 && html`<dt class="tag good">kept</dt><dd><code>${kept.map(nameOf).join(", ")}</code></dd>`}
  </dl>`;

/**
 * The states and views of the new version.
 * @param {Update} update
 */
const statesOf = ({ added, rebuilt, kept }) => [...new Set([...added, ...rebuilt, ...kept].flatMap(({ path }) => /^(?:states|views)\.([^.]+)/.exec(path)?.[1] ?? []))];

/**
 * What an update would do to the stored data, and the ways to apply it other than the plain one. A rebuild is of one state, or `true`.
 * @param {{update: Update, disabled: boolean, onRebuild: (what: string | true) => void, onLossyRebuild: (what: string | true) => Promise<void>,
 *   onDiscard: () => Promise<void>}} props
 */
export function Changes({ update, disabled, onRebuild, onLossyRebuild, onDiscard }) {
  const [chosen, setChosen] = useState("");
  const [states, { dropped }] = [statesOf(update), update];
  const state = states.includes(chosen) ? chosen : "";
  return html`
    <${Card} title=${dropped.length ? "This update would drop data" : "This update keeps all data"}>
      <${ChangeList} update=${update} />
      <footer>
        <span class="muted grow">A rebuild counts the retained log again.</span>
        ${states.length > 1 && html`
          <${Select} label="For" value=${state} options=${[["", "All states"], ...states.map((name) => [name, name])]} onChange=${setChosen} />`}
        <button disabled=${disabled} onClick=${() => onRebuild(state || true)}>Rebuild</button>
        <${Confirm} label="Drop and rebuild" question="Rebuild, even if that loses data?" disabled=${disabled} action=${() => onLossyRebuild(state || true)}>
          <p>The rebuild goes ahead without the states and values that the new version lacks, the tuples that the log no longer has,
            and the tuples that fail in the new version.</p>
          ${dropped.map(explain)}
        <//>
        ${dropped.length > 0 && html`
          <${Confirm} label="Drop and apply" question="Drop this data?" disabled=${disabled} action=${onDiscard}>${dropped.map(explain)}<//>`}
      </footer>
    <//>`;
}
