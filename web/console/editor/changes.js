import { html } from "../core/html.js";
import { Confirm } from "../ui/confirm.js";
import { Card } from "../ui/parts.js";

/** @param {Item} item */
const nameOf = ({ path }) => path.replace(/^(states|views)\./, "");

/** @param {Item} item */
const explain = (item) => html`<p><code>${nameOf(item)}</code> <span class="muted">${item.message.replace(`${item.path}: `, "")}</span></p>`;

/**
 * What an update would do to the stored data, and the ways to apply it other than the plain one.
 * @param {{update: Update, disabled: boolean, onRebuild: () => void} & Record<"onDiscard" | "onLossyRebuild", () => Promise<void>>} props
 */
export const Changes = ({ update: { dropped, added, rebuilt, kept }, disabled, onRebuild, onLossyRebuild, onDiscard }) => html`
  <${Card} title=${dropped.length ? "This update would drop data" : "This update keeps all data"}>
    <dl class="changes">
      ${dropped.length > 0 && html`<dt class="tag bad">dropped</dt><dd>${dropped.map(explain)}</dd>`}
      ${added.length > 0 && html`<dt class="tag info">added</dt><dd>${added.map(explain)}</dd>`}
      ${rebuilt.length > 0 && html`<dt class="tag info">computed</dt><dd>${rebuilt.map(explain)}</dd>`}
      ${kept.length > 0 && html`<dt class="tag good">kept</dt><dd><code>${kept.map(nameOf).join(", ")}</code></dd>`}
    </dl>
    <footer>
      <span class="muted grow">A rebuild counts the retained log again.</span>
      <button disabled=${disabled} onClick=${onRebuild}>Rebuild</button>
      <${Confirm} label="Drop and rebuild" question="Rebuild, even if that loses data?" disabled=${disabled} action=${onLossyRebuild}>
        <p>The rebuild goes ahead without the states and values that the new version lacks, the tuples that the log no longer has,
          and the tuples that fail in the new version.</p>
        ${dropped.map(explain)}
      <//>
      ${dropped.length > 0 && html`
        <${Confirm} label="Drop and apply" question="Drop this data?" disabled=${disabled} action=${onDiscard}>${dropped.map(explain)}<//>`}
    </footer>
  <//>`;
