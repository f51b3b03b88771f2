import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, plural, size } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Digits, stringify } from "../core/json.js";
import { faultsOf, hasStatus, Problem, token } from "../core/request.js";
import { href } from "../core/route.js";
import { curlLine } from "../files/curl.js";
import { decode, EncodingChoice, FormatChoice, likelyFormat } from "../files/format.js";
import { Sending, summaryOf } from "../files/status.js";
import { isInDoubt, isRunning, start, update, useUploads } from "../files/uploads.js";
import { chosenOf } from "../ui/chosen.js";
import { Confirm } from "../ui/confirm.js";
import { describeConnector, takesPushes } from "../ui/connectors.js";
import { Drop, handover } from "../ui/drop.js";
import { Card, Checkbox, Empty, Notice, withText } from "../ui/parts.js";

/** @import { Order, Upload } from "../files/uploads.js" */

/** @param {TabProps} props */
export const Push = (props) =>
  chosenOf(props, {
    tab: "push",
    noun: "Source",
    all: props.schema.sources.toSorted((a, b) => Number(!takesPushes(a)) - Number(!takesPushes(b))),
    view: SourceIfOpen,
  });

/**
 * Says why the console cannot push to a source, if so. It has a token unless the server has none.
 * @param {TabProps & {shape: Shape}} props
 */
function SourceIfOpen(props) {
  const { name, connector } = props.shape;
  if (!connector || (takesPushes(props.shape) && token.get())) return html`<${Source} ...${props} />`;
  const [title, advice] = takesPushes(props.shape)
    ? [`${name} takes only signed pushes`, `They must be ${describeConnector(connector)}, since this server has no token.`]
    : [`${name} takes no pushes`, `Its tuples come from the ${describeConnector(connector)}, so write to that instead.`];
  return html`<div class="card"><${Empty} title=${title}><p>${advice}</p><//></div>`;
}

/** @param {Shape} source */
function exampleOf({ fields }) {
  /** @type {Record<string, Json>} */
  const values = { text: "text", bool: true, timestamp: "2025-06-01T09:15:00Z", date: "2025-06-01", json: new Map() };
  return stringify(new Map(fields.filter(({ header }) => !header).map(({ name, type }) => [name, type.endsWith("array") ? [] : (values[type] ?? new Digits("1"))])));
}

/**
 * @typedef {Pick<Order, "data"> & Partial<Pick<Order, "format" | "charset" | "skip">> & {past?: Upload}} Choices
 *   `past` is the push that had ended when the data was chosen, and is no longer shown.
 */

/** @param {TabProps & {shape: Shape}} props */
function Source({ name, job, schema, shape: source }) {
  const latest = useUploads().find((upload) => upload.jobID === job.id && upload.source === source.name);
  const past = latest && isRunning(latest) ? undefined : latest;
  const [choices, setChoices] = useState(/** @returns {Choices} */ () => {
    const handed = handover.take();
    if (handed) return { ...handed, data: handed.file, past };
    return latest && (!latest.isSeen || latest.error) ? latest : { data: "", past };
  });
  const { data, charset = "", skip = false } = choices;
  const [file, text] = typeof data === "string" ? [undefined, data] : [data, ""];
  const { data: head = "" } = useLive(async () => file && decode(file.slice(0, 256)), [file]);
  const format = choices.format ?? likelyFormat(file?.name ?? "", text || head, source.fields.filter(({ header }) => !header).map(({ name }) => name));
  const order = { name, jobID: job.id, source: source.name, data, format, charset, skip };
  const choose = (/** @type {Partial<Choices>} */ change) => setChoices({ ...choices, ...change });
  // What was chosen for one file says nothing of the next, unless that is the same one, mended.
  const take = (/** @type {File} */ next) => (next.name === file?.name ? choose({ data: next, past }) : setChoices({ data: next, skip, past }));
  const type = (/** @type {string} */ typed) => (file ? setChoices({ data: typed, skip, past }) : choose({ data: typed, past }));
  const encoding = html`<${EncodingChoice} value=${charset} onChange=${(/** @type {string} */ charset) => choose({ charset })} />`;
  const formatChoice = html`<${FormatChoice} value=${format} onChange=${(/** @type {Format} */ format) => choose({ format })} />`;

  return html`
    <div class="halves">
      <div class="card padded stack">
        <${Drop} onFile=${take}>
          <b>${file?.name ?? "Drop a file, or choose one"}</b>
          <span>${file ? size(file.size) : "JSON, NDJSON, CSV or text, of any size, plain or compressed"}</span>
        <//>
        <label class="field">
          Or paste tuples
          <textarea class="code" rows=${file ? 2 : 8} spellcheck=${false}
            placeholder=${exampleOf(source)} value=${text} onInput=${withText(type)} />
        </label>
        <div class="row spaced">
          ${formatChoice}
          ${file && encoding}
          <${Checkbox} label="Skip invalid tuples" checked=${skip} onChange=${(/** @type {boolean} */ skip) => choose({ skip })} />
        </div>
        <${Sender} order=${order} upload=${latest === choices.past ? undefined : latest} controls=${{ encoding, format: formatChoice }}
          results=${schema.states.length ? "states" : "outputs"} />
      </div>
      <div class="stack">
        <${Card} title="Fields of ${source.name}">
          <dl class="fields">
            ${source.fields.map((field) => html`
              <dt>${field.name}</dt>
              <dd>
                ${field.type}<span class="faint">${!field.required && ", optional"}${field.header && `, from the header ${field.header}`}</span>
              </dd>`)}
          </dl>
        <//>
        <${Command} line=${curlLine({ ...order, data: data || exampleOf(source) })} />
      </div>
    </div>`;
}

/** @typedef {Record<"encoding" | "format", Children>} Controls */

/** @param {{order: Order, upload?: Upload, controls: Controls, results: string}} props */
function Sender({ order, upload, controls, results }) {
  const busy = Boolean(upload && isRunning(upload));
  useLayoutEffect(() => {
    if (!upload) return;
    update(upload, { isShown: true, isSeen: !busy });
    return () => update(upload, { isShown: false });
  }, [upload, busy]);
  // A file that gave no tuple may only need another format.
  const isDone = upload?.receipt !== undefined && upload.data === order.data && (upload.receipt.accepted > 0 || upload.format === order.format);
  const again = html`<button onClick=${() => start(order, true)}>Push again</button>`;
  // Pushing again is another button, so that no second click on the first one, however late, stores the tuples twice.
  return html`
    <div class="row">
      <button class=${isDone ? "" : "primary"} disabled=${busy || isDone || !order.data} onClick=${() => start(order, false)}>Push</button>
      ${isDone && html`<span class="grow" />${again}`}
      ${upload && busy && html`<div class="grow"><${Sending} upload=${upload} /></div>`}
    </div>
    ${busy && html`<p class="muted">It goes on while you look at other pages of the console.</p>`}
    ${upload?.error && html`<${Refusal} upload=${upload} error=${upload.error} controls=${controls} asNew=${() => start(order, true)} />`}
    ${upload?.receipt && html`<${Outcome} name=${order.name} receipt=${upload.receipt} results=${results} />`}`;
}

/** The clause in which the server tells a program to send another content type. */
const adviceOnHeader = /[;:] [^;:]*\bcontent.type\b.*$/i;

/** @param {{upload: Upload, error: Error, controls: Controls, asNew: () => void}} props */
function Refusal({ upload, error, controls, asNew }) {
  const isFile = typeof upload.data !== "string";
  const stored = error instanceof Problem ? error.stored : undefined;
  const advised = faultsOf(error).find(({ message }) => adviceOnHeader.test(message));
  const wrong = advised && (advised.message.includes("charset") ? "encoding" : "format");
  const isChanged = isFile && hasStatus(error, 409);
  const asNewButton = html`
    <${Confirm} needs="push" label="Push it as a new file" question="Count all of the file?" action=${async () => asNew()}>
      The tuples that the source has of it stay, and count a second time if they are still in the file.
    <//>`;
  return html`
    <${Notice} tone="bad" actions=${wrong ? controls[wrong] : isChanged && asNewButton}>
      ${isChanged && html`<b>The source has another version of this file.</b>`}
      ${wrong && html`<b>It may be in another ${wrong}. Choose that here, and press Push.</b>`}
      ${faultsOf(error).map(({ message }) => html`<p>${message.replace(adviceOnHeader, "")}</p>`)}
    <//>
    ${stored && html`
      <${Notice} tone="warning">
        <b>The file is stored up to line ${count(stored.stored_line)}.</b>
        <p>Mend what follows, and choose the file again: it goes on from there, and nothing counts twice.</p>
      <//>`}
    ${!stored && isInDoubt(upload) && html`
      <${Notice} tone="warning"><b>${isFile ? "Part of it" : "It"} may be stored already.</b><p>Press Push to go on: nothing counts twice.</p><//>`}`;
}

/** @param {{name: string, receipt: UploadReceipt, results: string}} props */
function Outcome({ name, receipt, results }) {
  const { accepted, rejected, ignored_fields, dead_letters, committed, notes, skipped, skipped_line = 0, equals } = receipt;
  return html`
    <${Notice} tone=${rejected || dead_letters || equals || !accepted ? "warning" : "good"}
      actions=${html`<a class="button primary" href=${href("jobs", name, results)}>See the ${results}</a>`}>
      <b>${summaryOf(receipt)}</b>
      ${Boolean(skipped) && html`<p>An earlier push stored ${plural(skipped ?? 0, "tuple")}, up to line ${count(skipped_line)}. Push again counts them once more.</p>`}
      ${equals && html`<p>It has the same content as ${equals}, which was pushed before. Both are counted.</p>`}
      ${notes?.map((note) => html`<p>${note}</p>`)}
      ${accepted > 0 && !committed && dead_letters === undefined && html`<p>They are safe, and wait to be processed.</p>`}
      ${Boolean(rejected || dead_letters) && html`<p>There are new <a href=${href("jobs", name, "dead-letters")}>dead letters</a>.</p>`}
      ${ignored_fields.length > 0 && html`<p>No field took these keys: ${ignored_fields.join(", ")}.</p>`}
    <//>`;
}

/** @param {{line: string}} props */
function Command({ line }) {
  const [copied, setCopied] = useState("");
  const shown = useRef(/** @type {HTMLElement | null} */ (null));
  // navigator.clipboard is missing where the console is served over plain HTTP.
  function copy() {
    if (shown.current) getSelection()?.selectAllChildren(shown.current);
    if (document.execCommand("copy")) setCopied(line);
  }
  return html`
    <${Card} title="The same from a terminal"
      tools=${html`<button aria-live="polite" onClick=${copy}>${copied === line ? "Copied" : "Copy"}</button>`}>
      <pre class="command" ref=${shown} tabindex="0">${line}</pre>
    <//>`;
}
