import { useContext, useRef } from "preact/hooks";
import { utc } from "../core/format.js";
import { html } from "../core/html.js";
import { isTransient } from "../core/request.js";
import { Failure, IsStale, Loading, Notice } from "./parts.js";

/**
 * Shows what a read has given or, in its place, that it is under way or has failed. Data that could not be renewed is marked.
 * @template T
 * @param {{reading: Reading<T>, show: (data: T) => Children, meanwhile?: Children, ways?: Children}} props
 *   `meanwhile` is shown while there is no data, such as a table's headings. `ways` are buttons that lead out of a refusal.
 */
export function Shown({ reading, show, meanwhile, ways }) {
  const { data, error, isSlow } = reading;
  const hasData = data !== undefined;
  const isStale = hasData && (Boolean(error) || isSlow);
  // When the server is away every read fails, and the outermost says so for all.
  const isSaid = useContext(IsStale);
  const isLoading = !hasData && !error;
  // The page does not jump while other rows are read.
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const style = { minHeight: isLoading && box.current ? `${box.current.offsetHeight}px` : "" };
  return html`
    <div class="reading" ref=${box} style=${style} aria-busy=${isLoading}>
      ${(hasData ? isStale && !isSaid : error) && html`<div class="trouble"><${Trouble} reading=${reading} ways=${ways} /></div>`}
      <div class="read ${isStale && !isSaid ? "stale" : ""}">
        <${IsStale.Provider} value=${isStale || isSaid}>${hasData ? show(data) : meanwhile}<//>
      </div>
      ${isLoading && html`<${Loading} isSlow=${isSlow} />`}
    </div>`;
}

/** @param {{reading: Reading<unknown>, ways?: Children}} props */
function Trouble({ reading: { data, error, readAt = 0, fresh, refresh }, ways }) {
  const age = data !== undefined && html`<b>What is shown may be out of date. It was read at ${utc(readAt)} UTC.</b>`;
  if (!error) return html`<${Notice} tone="warning">${age}<p>The server is slow to answer.</p><//>`;
  const again = html`<button disabled=${!fresh} onClick=${refresh}>Read again</button>`;
  return html`<${Failure} error=${error} actions=${isTransient(error) ? again : ways || again}>${age}<//>`;
}
