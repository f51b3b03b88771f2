import { useState } from "preact/hooks";
import { createToken } from "../core/api.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Failure, Form, Select, TextField } from "../ui/parts.js";

/** What a token can be limited to some of. */
export const lists = /** @type {const} */ (["states", "outputs", "sources"]);

/** @param {{jobs: Listed[], onMade: (made: {id: string, token: string}) => void}} props */
export function NewToken({ jobs, onMade }) {
  const [topology, setTopology] = useState("");
  const [conditions, setConditions] = useState(0);
  const { busy, error, run } = useAction();
  const create = (/** @type {FormData} */ values) => run(async () => onMade(await createToken(orderOf(values, topology))));
  return html`
    <${Form} class="card padded stack choices" onSubmit=${create}>
      <h2>Make a token</h2>
      <${TextField} label="Name" name="name" required />
      <div class="row spaced" role="group" aria-label="Scopes">
        ${["read", "push", "admin"].map((scope) => html`
          <label class="inline"><input type="checkbox" name="scopes" value=${scope} defaultChecked=${scope === "read"} />${scope}</label>`)}
      </div>
      <${Select} label="Topology" value=${topology} options=${[["", "All"], ...jobs.map(({ name }) => [name, name])]} onChange=${setTopology} />
      <${TextField} label="Expires in" hint="optional" name="expires_in" placeholder="15m, 7d" />
      ${Array.from({ length: conditions }, () => html`
        <div class="pair">
          <${TextField} label="Field" name="field" required />
          <${TextField} label="Value" name="value" required />
        </div>`)}
      <div class="row">
        <button type="button" onClick=${() => setConditions(conditions + 1)}>${conditions ? "Add a field" : "Limit to a tenant's rows"}</button>
        ${conditions > 0 && html`<button type="button" onClick=${() => setConditions(conditions - 1)}>Remove the last</button>`}
      </div>
      ${lists.map((kind) => html`<${TextField} label="Only these ${kind}" hint="optional, with commas" name=${kind} />`)}
      <p class="muted">Once any is named, the token reads only those that are.</p>
      <button class="primary" disabled=${busy}>Make token</button>
      <${Failure} error=${error} />
    <//>`;
}

/**
 * What is left empty is left out, since an empty list would allow nothing.
 * @param {FormData} values @param {string} topology
 */
function orderOf(values, topology) {
  const text = (/** @type {string} */ name) => String(values.get(name)).trim() || undefined;
  const where = values.getAll("field").map((field, i) => [field, values.getAll("value")[i]]);
  if (new Map(/** @type {[string, string][]} */ (where)).size < where.length) throw new Error("A token can have only one value of each field.");
  return {
    name: text("name"),
    scopes: values.getAll("scopes"),
    topology: topology || undefined,
    expires_in: text("expires_in"),
    where: where.length ? Object.fromEntries(where) : undefined,
    ...Object.fromEntries(lists.map((kind) => [kind, text(kind)?.split(/[\s,]+/).filter(Boolean)])),
  };
}
