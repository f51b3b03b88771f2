import { useEffect, useState } from "preact/hooks";
import { draftTopology } from "../core/api.js";
import { useAction, useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at } from "../core/json.js";
import { faultsOf } from "../core/request.js";
import { go } from "../core/route.js";
import { nameIn } from "../editor/check.js";
import { Editor } from "../editor/editor.js";
import { decode, EncodingChoice } from "../files/format.js";
import { Dialog } from "../ui/confirm.js";
import { Drop, handover } from "../ui/drop.js";
import { Failure, Form, Notice } from "../ui/parts.js";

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

const pasted = "sample";

/** @typedef {{file: File, charset: string}} Chosen */

/** @param {{params: URLSearchParams}} props */
export function NewJob({ params }) {
  const [draft, setDraft] = /** @type {typeof useKept<string>} */ (useKept)("draft");
  const [unedited, setUnedited] = /** @type {typeof useKept<string>} */ (useKept)("draft as its file gave it");
  const [data, setData] = useState(/** @type {Draft & Chosen | undefined} */ (undefined));
  const [tried, setTried] = useState(/** @type {Chosen | undefined} */ (undefined));
  const [asked, setAsked] = useState(/** @type {Chosen | undefined} */ (undefined));
  const { error, run } = useAction();
  const text = draft ?? starter;

  /** @param {File} file @param {string} charset */
  async function read(file, charset) {
    setTried({ file, charset });
    const drafted = /\.ya?ml$/i.test(file.name) ? undefined : await draftTopology(file, charset);
    const document = drafted ? drafted.document : await decode(file);
    setDraft(document);
    setUnedited(document);
    setData(drafted && { ...drafted, file, charset });
  }
  const hasEdits = ![starter, unedited, ""].includes(text);
  const take = (/** @type {File} */ file, charset = "") => (hasEdits ? setAsked({ file, charset }) : run(() => read(file, charset)));
  useEffect(() => {
    const handed = handover.take();
    if (handed) take(handed.file);
  }, []);

  function reset() {
    setDraft(null);
    setData(undefined);
  }
  /** @param {Update} update */
  function open({ definition }) {
    const hasConnector = (/** @type {Tuple} */ source) => ["postgres", "kafka", "verify"].some((key) => source.get(key));
    setDraft(null);
    handover.give(data?.file.name === pasted ? undefined : data);
    go("jobs", nameIn(text), [...at(definition, "sources").values()].every(hasConnector) ? "overview" : "push");
  }
  // A wrong choice of encoding is not refused, so the choice stays once it has been made.
  const encoding = tried && (tried.charset || (error && faultsOf(error)[0].path === "charset")) &&
    html`<${EncodingChoice} value=${tried.charset} onChange=${(/** @type {string} */ charset) => take(tried.file, charset)} />`;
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
    ${asked && html`
      <${Dialog} key=${asked} question="Replace your edits?" verb="Replace" action=${async () => run(() => read(asked.file, asked.charset))}
        onClose=${() => setAsked((now) => (now === asked ? undefined : now))}>
        <p class="muted">The text from ${asked.file.name === pasted ? "the sample" : asked.file.name} takes the place of the one in the editor, which cannot be brought back.</p>
      <//>`}
    <${Failure} error=${error} actions=${encoding}><b>No topology could be drafted from ${tried?.file.name}.</b><//>
    ${!error && data && (data.notes.length > 0 || encoding) && html`
      <${Notice} tone="info" actions=${encoding}>
        <b>How ${data.file.name} is read</b>
        ${data.notes.map((note) => html`<p>${note}</p>`)}
      <//>`}
    <${Editor} name=${nameIn(text)} text=${text} edited=${draft !== null} sample=${data?.sample} verb="Create job" params=${params}
      onText=${setDraft} onReset=${reset} onApplied=${open} />`;
}
