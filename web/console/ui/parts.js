// The small pieces that views are made of.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { utc } from "../core/format.js";
import { html } from "../core/html.js";
import { faultsOf } from "../core/request.js";

/** Whether what is being shown comes from a read that could not be renewed. */
export const IsStale = createContext(false);

/** @param {{status: Job["status"] | Load["status"] | Connector["status"] | Erasure["status"]}} props */
export const Status = ({ status }) =>
  useContext(IsStale) ? html`<span class="status unknown" title="Last seen: ${status}">unknown</span>` : html`<span class="status ${status}">${status}</span>`;

/** @param {{isSlow?: boolean}} props */
export const Loading = ({ isSlow }) => html`<p class="loading" role="status">Loading…${isSlow && " The server is slow to answer."}</p>`;

/** @param {{title: string, children?: Children}} props */
export const Empty = ({ title, children }) => html`<div class="empty"><h3>${title}</h3>${children}</div>`;

/** @param {{tone: "good" | "info" | "warning" | "bad", actions?: Children, children: Children}} props */
export const Notice = ({ tone, actions, children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    <div>${children}</div>
    ${actions && html`<div class="row">${actions}</div>`}
  </div>`;

/** @param {{error?: Error, actions?: Children, children?: Children}} props */
export const Failure = ({ error, actions, children }) =>
  error && html`<${Notice} tone="bad" actions=${actions}>${children}${faultsOf(error).map(({ message }) => html`<p>${message}</p>`)}<//>`;

/** @param {{title: Children, note?: Children, tools?: Children, children: Children}} props */
export const Card = ({ title, note, tools, children }) => html`
  <section class="card">
    <header>
      <h2>${title}</h2>
      <span class="muted grow">${note}</span>
      ${tools}
    </header>
    ${children}
  </section>`;

/** @param {{label: string, options: [value: string, text: string][], value: string, onChange: (value: string) => void}} props */
export const Select = ({ label, options, value, onChange }) => html`
  <label class="inline">
    ${label}
    <select value=${value} onChange=${(/** @type {EventOn<HTMLSelectElement>} */ event) => onChange(event.currentTarget.value)}>
      ${options.map(([option, text]) => html`<option value=${option}>${text}</option>`)}
    </select>
  </label>`;

/** @param {{label: string, checked: boolean, onChange: (checked: boolean) => void}} props */
export const Checkbox = ({ label, checked, onChange }) => html`
  <label class="inline">
    <input type="checkbox" checked=${checked} onChange=${() => onChange(!checked)} />${label}
  </label>`;

/**
 * A labelled input for a name, a value or an expression. The other properties are the input's.
 * @param {{label: string, hint?: string}} props
 */
export const TextField = ({ label, hint, ...input }) => html`
  <label class="field">
    <span>${label} <span class="type">${hint}</span></span>
    <input class="code" spellcheck=${false} autocomplete="off" ...${input} />
  </label>`;

/** @param {{time: string}} props */
export const Time = ({ time }) => html`<time datetime=${time}>${utc(Date.parse(time) / 1000)} UTC</time>`;

/** @param {{onSubmit: (values: FormData) => void, class?: string, children: Children}} props */
export function Form({ onSubmit, ...rest }) {
  /** @param {EventOn<HTMLFormElement>} event */
  function submit(event) {
    event.preventDefault();
    onSubmit(new FormData(event.currentTarget));
  }
  return html`<form ...${rest} onSubmit=${submit} />`;
}

/**
 * Makes an input's handler of a function that takes its text.
 * @param {(text: string) => void} take
 */
export const withText = (take) => (/** @type {EventOn<HTMLTextAreaElement>} */ event) => take(event.currentTarget.value);
