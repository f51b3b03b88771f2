import { html } from "../core/html.js";
import { Confirm } from "../ui/confirm.js";
import { Card } from "../ui/parts.js";

/** @param {Item} item */
const nameOf = ({ path }) => path.replace(/^(states|views)\./, "");

/**
 * A message either starts with its path, or names what is lost without one, as that of a log which is cut short does.
 * @param {Item} item
 */
const explain = (item) =>
  item.message.startsWith(`${item.path}: `)
    ? html`<p><code>${nameOf(item)}</code> <span class="muted">${item.message.slice(item.path.length + 2)}</span></p>`
    : html`<p>It would lose ${item.message}.</p>`;

/** @param {{update: Update}} props */
export const ChangeList = ({ update: { dropped, added, rebuilt, kept } }) => html`
  <dl class="changes">
    ${dropped.length > 0 && html`<dt class="tag bad">dropped</dt><dd>${dropped.map(explain)}</dd>`}
    ${added.length > 0 && html`<dt class="tag info">added</dt><dd>${added.map(explain)}</dd>`}
    ${rebuilt.length > 0 && html`<dt class="tag info">computed</dt><dd>${rebuilt.map(explain)}</dd>`}
    ${kept.length > 0 && html`<dt class="tag good">kept</dt><dd><code>${kept.map(nameOf).join(", ")}</code></dd>`}
  </dl>`;

/**
 * What an update would do to the stored data, and the way to apply one that drops some.
 * @param {{update: Update, disabled: boolean, onDiscard: () => Promise<void>}} props
 */
export function Changes({ update, disabled, onDiscard }) {
  const { dropped, added } = update;
  return html`
    <${Card} title=${dropped.length ? "This update would drop data" : "This update keeps all data"}>
      <${ChangeList} update=${update} />
      ${(dropped.length > 0 || added.length > 0) && html`
        <footer>
          <span class="muted grow">${added.length > 0 && "What is added starts from nothing. Rebuild fills it in from the retained log."}</span>
          ${dropped.length > 0 && html`
            <${Confirm} label="Drop and apply" question="Drop this data?" subject=${dropped.map(({ path }) => path).join()} disabled=${disabled}
              action=${onDiscard}>${dropped.map(explain)}<//>`}
        </footer>`}
    <//>`;
}
