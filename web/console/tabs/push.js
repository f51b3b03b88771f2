import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, plural, size } from "../core/format.js";
import { useAction, useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Digits, stringify } from "../core/json.js";
import { token } from "../core/request.js";
import { href } from "../core/route.js";
import { curlLine } from "../files/curl.js";
import { decode, formatByName, formatByText, formats } from "../files/format.js";
import { pieceBytes, pushFile, unfinished } from "../files/upload.js";
import { chosenOf } from "../ui/chosen.js";
import { describeConnector, takesPushes } from "../ui/connectors.js";
import { Drop, handover } from "../ui/drop.js";
import { Card, Checkbox, Empty, Failure, Notice, Select, withText } from "../ui/parts.js";

/** @import { Format } from "../files/format.js" */
/** @import { Progress, Upload } from "../files/upload.js" */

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

/** @param {TabProps & {shape: Shape}} props */
function Source({ name, schema, shape: source }) {
  const [data, setData] = useState(/** @type {File | string} */ (handover.take() ?? ""));
  const [chosenFormat, setFormat] = useState(/** @type {Format | undefined} */ (undefined));
  const [skip, setSkip] = useState(false);
  const file = useMemo(() => (typeof data === "string" ? new File([data], "") : data), [data]);
  const text = typeof data === "string" ? data : "";
  const { data: head } = useLive(() => decode(file.slice(0, 1024)), [file]);
  const format = chosenFormat ?? formatByName(file) ?? (head ? formatByText(head, source.fields.filter(({ header }) => !header).length === 1) : "json");
  const upload = { name, source, file, format, skip };

  return html`
    <div class="halves">
      <div class="card padded stack">
        <${Drop} onFile=${setData}>
          <b>${file.name || "Drop a file, or choose one"}</b>
          <span>${file.name ? size(file.size) : "JSON, NDJSON, CSV or text, of any size"}</span>
        <//>
        <label class="field">
          Or paste tuples
          <textarea class="code" rows=${file.name ? 2 : 8} spellcheck=${false}
            placeholder=${exampleOf(source)} value=${text} onInput=${withText(setData)} />
        </label>
        <div class="row spaced">
          <${Select} label="Format" value=${format}
            options=${Object.entries(formats).map(([key, { label }]) => [key, label])} onChange=${setFormat} />
          <${Checkbox} label="Skip invalid tuples" checked=${skip} onChange=${setSkip} />
        </div>
        <${Sender} key=${file} upload=${upload} results=${schema.states.length ? "states" : "outputs"} />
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
        <${Command} line=${curlLine(upload, data || exampleOf(source))}>
          ${file.size > 2 * pieceBytes && html`
            <footer class="muted"><p>A file this large is too much for one request: use <code>tine push</code>.</p></footer>`}
        <//>
      </div>
    </div>`;
}

/** @param {{upload: Upload, results: string}} props */
function Sender({ upload, results }) {
  const [progress, setProgress] = useState(/** @type {Progress | undefined} */ (undefined));
  const { busy, error, run } = useAction();
  const controller = useRef(new AbortController());
  useEffect(() => () => controller.current.abort(), []);
  const isDone = progress && !busy && !error;
  const start = () => run(() => {
    controller.current = new AbortController();
    return pushFile(upload, setProgress, controller.current.signal);
  });
  // Pushing again is another button, so that no second click on the first one, however late, stores the tuples twice.
  return html`
    <div class="row">
      <button class=${isDone ? "" : "primary"} disabled=${busy || isDone || !upload.file.size} onClick=${start}>Push</button>
      ${isDone && html`<span class="grow" /><button onClick=${start}>Push again</button>`}
      ${busy && html`
        <progress class="grow" aria-label="Bytes pushed" max=${upload.file.size} value=${progress?.bytes ?? 0} />
        <span class="muted" role="status">
          ${progress?.waitingFor ? `${progress.waitingFor.message} Trying again…` : plural(progress?.accepted ?? 0, "tuple")}
        </span>
        <button onClick=${() => controller.current.abort(new DOMException("The push was stopped.", "AbortError"))}>Stop</button>`}
    </div>
    ${busy && html`<p class="muted">Leaving this page stops the push.</p>`}
    <${Failure} error=${error} />
    ${!busy && unfinished(upload) && html`
      <${Notice} tone="warning">
        <b>${progress?.bytes ? `At least ${plural(progress.accepted, "tuple")} are` : "Part of this may be"} stored already.</b>
        <p>Push it unchanged to go on, and none counts twice. A changed file counts from its start.</p>
      <//>`}
    ${isDone && html`<${Outcome} name=${upload.name} total=${progress} results=${results} />`}`;
}

/** @param {{name: string, total: Progress, results: string}} props */
const Outcome = ({ name, total: { accepted, rejected, ignored_fields, dead_letters }, results }) => html`
  <${Notice} tone=${rejected || dead_letters ? "warning" : "good"}
    actions=${html`<a class="button primary" href=${href("jobs", name, results)}>See the ${results}</a>`}>
    <b>Pushed ${plural(accepted, "tuple")}${rejected > 0 && `, and skipped ${count(rejected)} invalid`}.</b>
    ${dead_letters === undefined && html`<p>They are safe, and wait to be processed.</p>`}
    ${Boolean(rejected || dead_letters) && html`<p>There are new <a href=${href("jobs", name, "dead-letters")}>dead letters</a>.</p>`}
    ${ignored_fields.length > 0 && html`<p>No field took these keys: ${ignored_fields.join(", ")}.</p>`}
  <//>`;

/** @param {{line: string, children: Children}} props */
function Command({ line, children }) {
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
      ${children}
    <//>`;
}
