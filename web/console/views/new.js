import { useEffect, useState } from "preact/hooks";
import { useAction, useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at, stringify } from "../core/json.js";
import { go } from "../core/route.js";
import { nameIn } from "../editor/check.js";
import { draftTopology } from "../editor/draft.js";
import { Editor } from "../editor/editor.js";
import { decode } from "../files/format.js";
import { inferFields } from "../files/infer.js";
import { sampleOf } from "../files/sample.js";
import { Drop, handover } from "../ui/drop.js";
import { Failure, Form } from "../ui/parts.js";

const starter = `name: shop

# Where tuples are pushed. With a key, a tuple replaces the row that has that key.
sources:
  orders:
    key: [id]
    fields:
      id: int
      customer: text
      amount: decimal

# Each view is a SELECT, in PostgreSQL's dialect. Its rows follow every push, correction and deletion.
views:
  revenue:
    sql: |
      select customer, sum(amount) as revenue, count(*) as orders
      from orders
      group by customer
`;

const sampleSize = 100;
const pasted = "sample";

/** @param {{params: URLSearchParams}} props */
export function NewJob({ params }) {
  const [draft, setDraft] = /** @type {typeof useKept<string>} */ (useKept)("draft");
  const [data, setData] = useState(/** @type {{file: File, sample: string} | undefined} */ (undefined));
  const { error, run } = useAction();
  const text = draft ?? starter;

  /** @param {File} file */
  async function read(file) {
    if (/\.ya?ml$/i.test(file.name)) return setDraft(await decode(file));
    const { format, tuples } = await sampleOf(file);
    const fields = inferFields(tuples, format === "csv");
    if (!fields.length) throw new Error(`There are no tuples in ${file.name}. A CSV needs a header row, and a row under it.`);
    setDraft(draftTopology(file.name, fields, format === "text"));
    setData({ file, sample: tuples.slice(0, sampleSize).map(stringify).join("\n") });
  }
  const take = (/** @type {File} */ file) => run(() => read(file));
  useEffect(() => {
    const file = handover.take();
    if (file) take(file);
  }, []);

  function reset() {
    setDraft(null);
    setData(undefined);
  }
  /** @param {Update} update */
  function open({ definition }) {
    const hasConnector = (/** @type {Tuple} */ source) => ["postgres", "kafka", "verify"].some((key) => source.get(key));
    setDraft(null);
    handover.give(data?.file.name === pasted ? undefined : data?.file);
    go("jobs", nameIn(text), [...at(definition, "sources").values()].every(hasConnector) ? "overview" : "push");
  }
  return html`
    <h1>New topology</h1>
    <div class="starters">
      <${Drop} onFile=${take}>
        ${data
          ? html`<b>Drafted from ${data.file.name}</b><span>Check the fields and the totals, and then create the job.</span>`
          : html`<b>Drop a file, or choose one</b><span>A topology is drafted from JSON, NDJSON, CSV or text. YAML opens as it is.</span>`}
      <//>
      <${Form} class="row" onSubmit=${(/** @type {FormData} */ values) => take(new File([values.get("sample") ?? ""], pasted))}>
        <textarea class="code grow" name="sample" aria-label="A sample to draft from"
          placeholder="Or paste a few tuples" wrap="off" required spellcheck=${false} />
        <button>Draft</button>
      <//>
    </div>
    <${Failure} error=${error}><b>No topology could be drafted.</b><//>
    <${Editor} name=${nameIn(text)} text=${text} edited=${draft !== null} sample=${data?.sample} verb="Create job" params=${params}
      onText=${setDraft} onReset=${reset} onApplied=${open} />`;
}
