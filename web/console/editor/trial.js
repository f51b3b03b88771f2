import { useLayoutEffect, useState } from "preact/hooks";
import { dryRun } from "../core/api.js";
import { plural } from "../core/format.js";
import { sleep, useLatest } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at, stringify } from "../core/json.js";
import { faultsOf } from "../core/request.js";
import { pathsBehind, sqlOf } from "../core/views.js";
import { FormatChoice, likelyFormat } from "../files/format.js";
import { Letters } from "../ui/letters.js";
import { Notice, Select, withText } from "../ui/parts.js";
import { Table } from "../ui/table.js";

const [mostRows, typingPause] = [20, 300];

/**
 * Runs a topology on sample tuples, whenever either changes. Each source has its own, so that a join has both its sides.
 * @param {{definition: Tuple, sample: string, typed: Map<string, string>, onTyped: (typed: Map<string, string>) => void}} props
 *   `typed` has the text for each source. Until it has one for the first, that is `sample`.
 */
export function Trial({ definition, sample, typed, onTyped }) {
  /** @type {string[]} */
  const sources = [...at(definition, "sources").keys()];
  const [chosen, setChosen] = useState("");
  const source = sources.includes(chosen) ? chosen : sources[0];
  /** @param {string} name @returns {string[]} */
  const fieldsOf = (name) => [...at(definition, "sources", name, "fields").keys()];
  const textOf = (/** @type {string} */ name) => typed.get(name) ?? (name === sources[0] ? sample : "");
  const [formats, setFormats] = useState(/** @type {Map<string, Format>} */ (new Map()));
  useLayoutEffect(() => setFormats(new Map()), [sample]);
  const formatOf = (/** @type {string} */ name) => formats.get(name) ?? likelyFormat("", textOf(name), fieldsOf(name));

  /** @param {AbortSignal} signal */
  async function run(signal) {
    await sleep(typingPause);
    const push = new Map(sources.filter((name) => textOf(name).trim()).map((name) => [name, new Map([[formatOf(name), textOf(name)]])]));
    return push.size ? dryRun(definition, push, signal) : undefined;
  }
  const { data: result, error, fresh } = useLatest(run, [definition, sample, typed, formats]);

  return html`
    <div class="padded stack">
      <div class="row spaced">
        ${sources.length > 1 && html`<${Select} label="Source" value=${source} options=${sources.map((name) => [name, name])} onChange=${setChosen} />`}
        <${FormatChoice} value=${formatOf(source)} onChange=${(/** @type {Format} */ format) => setFormats(new Map(formats).set(source, format))} />
      </div>
      <label class="field">
        <span>Sample tuples <span class="type">run as one batch${sources.length > 1 && " with those of the other sources"}, and not stored</span></span>
        <textarea class="code" rows="6" wrap="off" spellcheck=${false} value=${textOf(source)}
          onInput=${withText((text) => onTyped(new Map(typed).set(source, text)))}
          placeholder=${stringify(new Map(fieldsOf(source).map((name) => [name, "…"])))} />
      </label>
      ${error && html`<${Notice} tone="bad">${faultsOf(error).slice(0, 3).map(explain)}<//>`}
      ${!error && result && result.ignored.length > 0 && html`<${Notice} tone="info">${result.ignored.map(explain)}<//>`}
    </div>
    <div class=${fresh ? "" : "stale"} aria-busy=${!fresh}>${result && !error && [
      result.deadLetters.length > 0 && html`
        <section class="result">
          <h3>${plural(result.deadLetters.length, "dead letter")}</h3>
          <${Letters} letters=${result.deadLetters.slice(0, mostRows)} />
        </section>`,
      [...result.states].map(([name, rows]) => rowsOf(sqlOf(definition, name) ? "View" : "State", name, rows, hasFailures(result, name))),
      [...result.outputs].map(([name, rows]) => rowsOf("Output", name, rows)),
    ]}</div>`;
}

/** @param {Fault} fault */
function explain({ path = "", message }) {
  const [, source] = /^batches\[0\]\.push\.(.+)$/.exec(path) ?? [];
  return html`<p>${source && html`<b>${source}: </b>`}${message}</p>`;
}

/** @param {DryRun} result @param {string} name */
const hasFailures = ({ plan, deadLetters }, name) => pathsBehind(plan, name).some((path) => deadLetters.some(({ step }) => step === path));

/** @param {string} kind @param {string} name @param {Tuple[]} rows @param {boolean} [isShort] whether a view has left out failing rows */
const rowsOf = (kind, name, rows, isShort) => html`
  <section class="result">
    <h3>
      ${kind} ${name} <span class="type">${rows.length > mostRows && `the first ${mostRows} of `}${plural(rows.length, "row")}</span>
      ${isShort && html` <span class="tag warning">failing rows are left out: see the dead letters above</span>`}
    </h3>
    ${rows.length > 0 && html`<${Table} label=${name} rows=${rows.slice(0, mostRows)} />`}
  </section>`;
