import { denial } from "../core/access.js";
import { html } from "../core/html.js";
import { Empty } from "./parts.js";

/** @import { Need } from "../core/access.js" */

/**
 * A button that is disabled, and says why, if the token lacks what it needs. The other properties are the button's.
 * @param {{needs: Need, disabled?: boolean}} props
 */
export function GuardedButton({ needs, disabled, ...button }) {
  const reason = denial(needs);
  return html`<button ...${button} disabled=${disabled || Boolean(reason)} title=${reason} />`;
}

/**
 * Shows a page or, if the token lacks what all of it needs, the reason.
 * @param {{needs?: Need, children: Children}} props
 */
export function GuardedPage({ needs, children }) {
  const reason = needs && denial(needs);
  return reason ? html`<div class="card"><${Empty} title="Your token cannot use this page"><p>${reason}</p><//></div>` : children;
}
