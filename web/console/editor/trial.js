import { useState } from "preact/hooks";
import { dryRun } from "../core/api.js";
import { plural } from "../core/format.js";
import { sleep, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at, stringify } from "../core/json.js";
import { faultsOf } from "../core/request.js";
import { tuplesOfCSV, tuplesOfJSON, tuplesOfLines } from "../files/sample.js";
import { Letters } from "../ui/letters.js";
import { Notice, Select, withText } from "../ui/parts.js";
import { Table } from "../ui/table.js";

const [mostRows, typingPause] = [20, 300];

/** @param {string} text JSON, CSV or lines @param {string[]} fields the source's */
function tuplesOf(text, fields) {
  if (/^\s*[[{]/.test(text)) return tuplesOfJSON(text);
  if (fields.length > 1) return tuplesOfCSV(text);
  return tuplesOfLines(text, fields[0]);
}

/**
 * Runs a topology on sample tuples, whenever either changes.
 * @param {{definition: Tuple, sample: string, onSample: (text: string) => void}} props
 */
export function Trial({ definition, sample, onSample }) {
  /** @type {string[]} */
  const sources = [...at(definition, "sources").keys()];
  const [chosen, setChosen] = useState("");
  const source = sources.includes(chosen) ? chosen : sources[0];
  /** @type {string[]} */
  const fields = [...at(definition, "sources", source, "fields").keys()];

  /** @param {AbortSignal} signal */
  async function run(signal) {
    await sleep(typingPause);
    return sample.trim() ? dryRun(definition, new Map([[source, tuplesOf(sample, fields)]]), signal) : undefined;
  }
  const { data: result, error } = useLive(run, [definition, source, sample]);

  return html`
    <div class="padded stack">
      ${sources.length > 1 && html`<${Select} label="Source" value=${source} options=${sources.map((name) => [name, name])} onChange=${setChosen} />`}
      <label class="field">
        <span>Sample tuples <span class="type">run as one batch, and not stored</span></span>
        <textarea class="code" rows="6" wrap="off" spellcheck=${false} value=${sample} onInput=${withText(onSample)}
          placeholder=${stringify(new Map(fields.map((name) => [name, "…"])))} />
      </label>
      ${error && html`<${Notice} tone="bad">${faultsOf(error).slice(0, 3).map(explain)}<//>`}
    </div>
    ${result && !error && [
      result.deadLetters.length > 0 && html`
        <section class="result">
          <h3>${plural(result.deadLetters.length, "dead letter")}</h3>
          <${Letters} letters=${result.deadLetters.slice(0, mostRows)} />
        </section>`,
      [...result.states].map(([name, rows]) => rowsOf("State", name, rows)),
      [...result.outputs].map(([name, rows]) => rowsOf("Output", name, rows)),
    ]}`;
}

/** @param {Fault} fault */
function explain({ path = "", message }) {
  const [, index] = /^batches.*\[(\d+)\]$/.exec(path) ?? [];
  return html`<p>${index && html`<b>Tuple ${Number(index) + 1}: </b>`}${message}</p>`;
}

/** @param {string} kind @param {string} name @param {Tuple[]} rows */
const rowsOf = (kind, name, rows) => html`
  <section class="result">
    <h3>${kind} ${name} <span class="type">${rows.length > mostRows && `the first ${mostRows} of `}${plural(rows.length, "row")}</span></h3>
    ${rows.length > 0 && html`<${Table} label=${name} rows=${rows.slice(0, mostRows)} />`}
  </section>`;
