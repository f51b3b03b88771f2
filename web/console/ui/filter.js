import { useLayoutEffect, useState } from "preact/hooks";
import { isNumeric } from "../core/format.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
import { Form, withText } from "./parts.js";

/** @typedef {{param: string, label: string, example?: string, size?: "whole" | "half" | "short"}} Input */

/**
 * A form with an input for each of some of the URL's parameters.
 * @param {{inputs: Input[], params: URLSearchParams, resets?: Record<string, string>}} props
 *   `resets` has, for some of them, another parameter that is removed when they change.
 */
export function Filter({ inputs, params, resets = {} }) {
  const applied = Object.fromEntries(inputs.map(({ param }) => [param, params.get(param) ?? ""]));
  const [texts, setTexts] = useState(applied);
  useLayoutEffect(() => setTexts(applied), [JSON.stringify(applied)]);
  /** @param {Record<string, string>} next */
  function apply(next) {
    const changes = Object.fromEntries(inputs.map(({ param }) => [param, next[param]?.trim() ?? ""]));
    for (const [param, outdated] of Object.entries(resets)) {
      if (changes[param] !== applied[param]) changes[outdated] = "";
    }
    setParams(changes);
  }
  return html`
    <${Form} class="row filter" onSubmit=${() => apply(texts)}>
      ${inputs.map(({ param, label, example, size = "half" }) => html`
        <label class="inline ${size}">
          <span class="lead">${label}</span>
          <input class="grow code" name=${param} spellcheck=${false} autocomplete="off" placeholder=${example} value=${texts[param]}
            onInput=${withText((text) => setTexts((now) => ({ ...now, [param]: text })))} />
        </label>`)}
      <button>Filter</button>
      ${Object.values(applied).some(Boolean) && html`<button type="button" onClick=${() => apply({})}>Clear</button>`}
    <//>`;
}

/**
 * The input for `where`, with an example that fits these fields.
 * @param {Field[]} fields
 * @returns {Input}
 */
export function whereInput(fields) {
  const [word, number] = [fields.find(({ type }) => type === "text"), fields.findLast(isNumeric)];
  return { param: "where", label: "Where", example: [word && `${word.name} like 'a%'`, number && `${number.name} > 100`].filter(Boolean).join(" and ") };
}
