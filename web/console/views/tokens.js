import { useState } from "preact/hooks";
import { listTokens, revokeToken } from "../core/api.js";
import { html } from "../core/html.js";
import { stringify } from "../core/json.js";
import { Confirm } from "../ui/confirm.js";
import { usePages } from "../ui/pages.js";
import { Card, Empty, Notice, Time } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { lists, NewToken } from "./new_token.js";

const limit = 50;

/** @param {{jobs: Listed[], params: URLSearchParams}} props */
export function Tokens({ jobs, params }) {
  const [made, setMade] = useState(/** @type {{id: string, token: string} | null} */ (null));
  const reading = usePages({ params, limit, read: listTokens, rowsOf: ({ tokens }) => tokens }, [], Date.now);
  /** @param {string} id */
  async function revoke(id) {
    await revokeToken(id);
    if (id === made?.id) setMade(null);
    reading.refresh();
  }
  /** @param {{tokens: Token[]}} page */
  const show = ({ tokens }) =>
    tokens.length || !reading.isFirst
      ? html`<ol class="entries">${tokens.map((one) => html`<${Entry} key=${one.id} token=${one} onRevoke=${() => revoke(one.id)} />`)}</ol>`
      : html`<${Empty} title="No tokens yet"><p>They work on a server that has <code>--token</code>, which is not listed here.</p><//>`;
  return html`
    <h1>Tokens</h1>
    <div class="aside">
      <${NewToken} jobs=${jobs} onMade=${setMade} />
      <div class="stack">
        ${made && html`
          <${Notice} tone="good" actions=${html`<button onClick=${() => setMade(null)}>Hide</button>`}>
            <b>Copy the token now. It is not shown again.</b>
            <p><code class="secret">${made.token}</code></p>
          <//>`}
        <${Card} title="In force" note="Oldest first"><${Shown} reading=${reading} show=${show} />${reading.pager}<//>
      </div>
    </div>`;
}

/** @param {{token: Token, onRevoke: () => Promise<void>}} props */
function Entry({ token, onRevoke }) {
  const name = token.name || token.id;
  const limits = [
    token.topology ? `topology ${token.topology}` : "all topologies",
    ...[...(token.where ?? [])].map(([field, value]) => `${field} = ${stringify(value)}`),
    ...lists.flatMap((kind) => (token[kind] ? [`${kind}: ${token[kind].join(", ") || "none"}`] : [])),
  ];
  return html`
    <li>
      <div class="row">
        <b>${name}</b>
        <span class="row grow">${token.scopes.map((scope) => html`<span class="tag info">${scope}</span>`)}</span>
        <${Confirm} label="Revoke" question="Revoke ${name}?" action=${onRevoke}>It stops working on every server, and its live feeds end.<//>
      </div>
      <code>${limits.join(" · ")}</code>
      <p class="muted">
        Made <${Time} time=${token.created_at} />, ${token.expires_at ? html`expires <${Time} time=${token.expires_at} />` : "never expires"}
      </p>
    </li>`;
}
