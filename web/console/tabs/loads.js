import { useRef, useState } from "preact/hooks";
import { cancelLoad, getSparkPlans, listLoads, startLoad } from "../core/api.js";
import { count, plural, size } from "../core/format.js";
import { useAction, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { href, setParams } from "../core/route.js";
import { takesPushes } from "../ui/connectors.js";
import { usePages } from "../ui/pages.js";
import { Card, Empty, Failure, Form, Notice, Select, Status, Time } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";

const limit = 50;

/** @param {TabProps} props */
export function Loads({ name, version, schema, params }) {
  const listing = usePages({ params, limit, read: (page, signal) => listLoads(name, page, signal), rowsOf: ({ loads }) => loads }, [name], Date.now);
  const sources = schema.sources.filter(takesPushes).map((shape) => shape.name);
  const [source, setSource] = useState(sources[0]);
  const [engine, setEngine] = useState("local");
  const [format, setFormat] = useState("");
  const { busy, error, run } = useAction();
  const path = useRef(/** @type {HTMLInputElement | null} */ (null));
  /** @param {FormData} values */
  const start = (values) => run(async () => {
    await startLoad(name, source, { ...Object.fromEntries(values), engine, format });
    setParams({}); // The new load is on the first page.
    listing.refresh();
    if (path.current) path.current.value = ""; // The path is required, so a second Enter starts no second load.
  });
  if (!sources.length) return html`<div class="card"><${Empty} title="No source takes loads"><p>Each has a connector that fills it.</p><//></div>`;
  return html`
    <div class="aside">
      <${Form} class="card padded stack choices load-form" onSubmit=${start}>
        <h2>Load files</h2>
        <label class="field">
          <span>Path <span class="type">on the server: a file, folder or glob</span></span>
          <input class="code" name="path" ref=${path} required spellcheck=${false} placeholder="/data/*.csv.gz" />
        </label>
        <label class="field">
          <span>Every <span class="type">optional: keeps looking for new files</span></span>
          <input class="code" name="every" spellcheck=${false} placeholder="1m" />
        </label>
        <${Select} label="Source" value=${source} options=${sources.map((one) => [one, one])} onChange=${setSource} />
        <${Select} label="Format" value=${format} options=${formats} onChange=${setFormat} />
        <${Select} label="Engine" value=${engine} options=${[["local", "This server"], ["spark", "Spark"]]} onChange=${setEngine} />
        <button class="primary" disabled=${busy}>Load</button>
        <${Failure} error=${error} />
      <//>
      <div class="stack">
        ${engine === "spark" && html`<${OnSpark} ...${{ name, version, source, format }} />`}
        <${List} name=${name} listing=${listing} />
      </div>
    </div>`;
}

const formats = [["", "From the file names"], ["ndjson", "NDJSON"], ["csv", "CSV"], ["parquet", "Parquet"]];

/** @param {{name: string, version: number, source: string, format: string}} props */
function OnSpark({ name, version, source, format }) {
  const reading = useLive((signal) => getSparkPlans(name, format, signal), [name, version, format]);
  return html`<${Shown} reading=${reading} show=${(/** @type {SparkPlan[]} */ plans) => plans.filter((one) => one.source === source).map(sparkPlan)} />`;
}

/** @param {SparkPlan} plan */
function sparkPlan(plan) {
  if (plan.refusal) return html`<${Notice} tone="warning"><b>Spark cannot run <code>${plan.refusal.path}</code>.</b><p>${plan.refusal.message}</p><//>`;
  return html`
    <${Card} title="What Spark runs" note=${plural(plan.steps.length, "step")}>
      <p class="padded"><code>${plan.steps.join(", ")}</code></p>
      <details><summary>Its SQL</summary><pre class="command" tabindex="0">${plan.sql}</pre></details>
    <//>`;
}

/** @param {{name: string, listing: Reading<LoadPage> & {pager: Children, isFirst: boolean}}} props */
function List({ name, listing }) {
  /** @param {LoadPage} page */
  const show = ({ loads }) =>
    loads.length || !listing.isFirst
      ? html`<ol class="entries loads">${loads.map((load) => html`<${Entry} key=${load.id} name=${name} load=${load} refresh=${listing.refresh} />`)}</ol>`
      : html`<${Empty} title="No loads yet"><p>The server reads files under its <code>--load-from</code>, and a source takes each of them once.</p><//>`;
  return html`<${Card} title="Loads" note="Active ones first, then the newest"><${Shown} reading=${listing} show=${show} />${listing.pager}<//>`;
}

/** @param {{name: string, load: Load, refresh: () => void}} props */
function Entry({ name, load, refresh }) {
  const { error, run } = useAction([load.status]);
  const isActive = load.status === "running" || load.status === "watching";
  // Spark takes a round's files all at once, so its progress is not known.
  const measure = load.engine === "local" && load.total_bytes > 0 ? { max: load.total_bytes, value: load.bytes } : {};
  return html`
    <li>
      <div class="row">
        <${Status} status=${load.status} />
        <code class="grow">${load.path}</code>
        ${isActive && html`<button onClick=${() => run(() => cancelLoad(name, load.id).then(refresh))}>Cancel</button>`}
      </div>
      <${Failure} error=${error} />
      <p class="muted">
        Load ${load.id}, into ${load.source}${load.engine === "spark" && ", on Spark"}${load.every && `, every ${load.every}`},
        ${" "}started <${Time} time=${load.created_at} />
      </p>
      ${load.status === "running" && html`<progress aria-label="Bytes loaded" ...${measure} />`}
      <p>
        ${plural(load.files, "file")}, ${size(load.bytes)}, ${plural(load.accepted, "tuple")}
        ${load.rejected > 0 && html`, <a href=${href("jobs", name, "dead-letters")}>${count(load.rejected)} rejected</a>`}
        ${load.skipped_files > 0 && `; skipped ${plural(load.skipped_files, "file")} taken before`}
      </p>
      ${load.changed_files.map((path) => html`<p class="muted"><code>${path}</code> has changed since, and was not loaded again.</p>`)}
      ${load.notes.map((note) => html`<p class="muted">${note}</p>`)}
      ${load.error && html`<${Notice} tone="bad">${load.error}<//>`}
    </li>`;
}
