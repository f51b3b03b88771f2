import { html } from "../core/html.js";
import { textOf } from "../core/json.js";

/** @param {{letters: FeedItem[]}} props */
export const Letters = ({ letters }) => html`
  <ol class="letters">
    ${letters.map(({ batch_id, step, code, error, tuple, retried }) => html`
      <li>
        <div class="row">
          <span class="tag">${code}</span>
          <b class="grow">${error}</b>
          ${retried && html`<span class="tag info">retried</span>`}
          <code class="muted">${step}</code>
          <span class="muted">batch ${batch_id}</span>
        </div>
        <pre>${textOf(tuple)}</pre>
      </li>`)}
  </ol>`;
