import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { request } from "../core/request.js";
import { Failure } from "./parts.js";

/** @import { Options } from "../core/request.js" */
/** @typedef {{path: string, options: Options, name: string}} ExportProps `name` is the file's, without its ending. */

const types = { CSV: "text/csv", NDJSON: "application/x-ndjson" };

/**
 * The buttons that download all that a query chooses, for a card's heading. A failure is shown for as long as the query is the same.
 * @param {ExportProps} props
 */
export const Exports = (props) => html`<${Buttons} key=${JSON.stringify([props.path, props.options])} ...${props} />`;

/** @param {ExportProps} props */
function Buttons({ path, options, name }) {
  const { busy, error, run } = useAction();
  return html`
    ${busy && html`<span class="muted" role="status">Exporting…</span>`}
    ${Object.entries(types).map(([label, type]) => html`
      <button disabled=${busy} onClick=${() => run(() => save(path, options, type, `${name}.${label.toLowerCase()}`))}>Export ${label}</button>`)}
    <${Failure} error=${error}><b>The export failed.</b><//>`;
}

/**
 * A plain link could send neither the token nor the type.
 * @param {string} path @param {Options} options @param {string} type @param {string} fileName
 */
async function save(path, options, type, fileName) {
  const response = await request(path, { ...options, headers: { Accept: type }, patience: Infinity });
  const url = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  URL.revokeObjectURL(url);
}
