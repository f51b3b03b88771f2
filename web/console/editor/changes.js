import { html } from "../core/html.js";
import { Card } from "../ui/parts.js";

const kinds = /** @type {const} */ ([["dropped", "bad"], ["added", "info"], ["kept", "good"]]);

/**
 * What an update would do to the stored data.
 * @param {{update: Update, children: Children}} props
 */
export const Changes = ({ update, children }) => html`
  <${Card} title="What this update does to the data">
    <ul class="changes">
      ${kinds.flatMap(([kind, tone]) => update[kind].map(({ message }) => html`<li><span class="tag ${tone}">${kind}</span><span>${message}</span></li>`))}
      ${kinds.every(([kind]) => !update[kind].length) && html`<li class="muted">No stored data is touched.</li>`}
    </ul>
    ${children}
  <//>`;
