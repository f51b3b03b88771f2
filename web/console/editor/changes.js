import { html } from "../core/html.js";
import { Confirm } from "../ui/confirm.js";
import { Card } from "../ui/parts.js";

/** @param {Item} item */
const nameOf = ({ path }) => path.replace(/^states\./, "");

/** @param {Item} item */
const explain = (item) => html`<p><code>${nameOf(item)}</code> <span class="muted">${item.message.replace(`${item.path}: `, "")}</span></p>`;

/**
 * What an update would do to the stored data, and the ways to apply it other than the plain one.
 * @param {{update: Update, disabled: boolean, onRebuild: () => void, onDiscard: () => Promise<void>}} props
 */
export const Changes = ({ update: { dropped, added, kept }, disabled, onRebuild, onDiscard }) => html`
  <${Card} title=${dropped.length ? "This update would drop data" : "This update keeps all data"}>
    <dl class="changes">
      ${dropped.length > 0 && html`<dt class="tag bad">dropped</dt><dd>${dropped.map(explain)}</dd>`}
      ${added.length > 0 && html`<dt class="tag info">added</dt><dd>${added.map(explain)}</dd>`}
      ${kept.length > 0 && html`<dt class="tag good">kept</dt><dd><code>${kept.map(nameOf).join(", ")}</code></dd>`}
    </dl>
    <footer>
      <span class="muted grow">A rebuild counts the retained log again.</span>
      <button disabled=${disabled} onClick=${onRebuild}>Rebuild</button>
      ${dropped.length > 0 && html`
        <${Confirm} label="Drop and apply" question="Drop this data?" disabled=${disabled} action=${onDiscard}>${dropped.map(explain)}<//>`}
    </footer>
  <//>`;
