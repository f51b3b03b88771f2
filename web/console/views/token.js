import { useEffect, useRef } from "preact/hooks";
import { html } from "../core/html.js";
import { token } from "../core/request.js";
import { Failure, Form } from "../ui/parts.js";

/** @param {{refusal: Error, onToken: () => void}} props */
export function TokenForm({ refusal, onToken }) {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => input.current?.focus(), []);
  /** @param {FormData} values */
  function submit(values) {
    token.set(String(values.get("token")).trim());
    onToken();
  }
  return html`
    <${Form} class="card padded stack gate" onSubmit=${submit}>
      <h1>This server needs a token</h1>
      <p class="muted">Use the server's <code>--token</code>, or one with the scope <code>read</code> that is not limited to some rows. It is kept until this tab closes.</p>
      ${token.get() && html`<${Failure} error=${refusal} />`}
      <label class="field">Token<input name="token" type="password" ref=${input} required pattern="[ -~]+" autocomplete="current-password" /></label>
      <button class="primary">Continue</button>
    <//>`;
}
