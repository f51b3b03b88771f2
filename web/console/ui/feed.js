import { useRef, useState } from "preact/hooks";
import { readFeed } from "../core/api.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
import { tailOf } from "../core/tail.js";
import { usePages } from "./pages.js";
import { Card, Checkbox, Select } from "./parts.js";
import { Shown } from "./reading.js";

/**
 * @typedef {object} FeedProps
 * @property {string} title
 * @property {string} path
 * @property {import("../core/request.js").Query} [filter]
 * @property {number} batch The job's committed one.
 * @property {URLSearchParams} params
 * @property {Children} [tools]
 * @property {Children} empty
 * @property {(items: FeedItem[]) => Children} show
 */

const limit = 100;

/**
 * An output or the dead letters: the newest as they arrive, or all of them by pages.
 * @param {FeedProps} props
 */
export function Feed(props) {
  const [live, setLive] = useState(true);
  const order = props.params.get("order") ?? "";
  const tools = html`
    ${props.tools}
    <${Select} label="Order" value=${order} options=${[["", "Newest first"], ["oldest", "Oldest first"]]}
      onChange=${(/** @type {string} */ next) => setParams({ order: next })} />
    ${!order && html`<${Checkbox} label="Live" checked=${live} onChange=${setLive} />`}`;
  return html`
    <${Card} title=${props.title} tools=${tools}>
      <${order ? Pages : Newest} key=${JSON.stringify(props.filter)} ...${props} live=${live} />
    <//>`;
}

/** @param {FeedProps & {live: boolean}} props */
function Newest({ path, filter, batch, live, empty, show }) {
  const known = useRef(/** @type {import("../core/tail.js").Tail | undefined} */ (undefined));
  const followed = useRef(batch);
  if (live) followed.current = batch;
  /** @param {AbortSignal} signal */
  async function follow(signal) {
    known.current = await tailOf((query) => readFeed(path, { query: { ...filter, ...query }, signal }), batch, known.current);
    return known.current;
  }
  /** @param {import("../core/tail.js").Tail} tail */
  const showTail = (tail) => html`
    ${tail.items.length ? show(tail.items.toReversed()) : empty}
    ${tail.crowded && html`<footer class="muted">Batch ${tail.crowded} has more than these. Oldest first shows them all.</footer>`}`;
  return html`<${Shown} reading=${useLive(follow, [], () => followed.current)} show=${showTail} />`;
}

/** @param {FeedProps} props */
function Pages({ path, filter, batch, params, empty, show }) {
  /** @param {{limit: number, cursor?: string}} page @param {AbortSignal} signal */
  async function read(page, signal) {
    const { items, cursor } = await readFeed(path, { query: { ...filter, ...page }, signal });
    return { items, cursor: items.length === page.limit ? cursor : null };
  }
  const reading = usePages({ params, limit, read, rowsOf: ({ items }) => items }, [], () => batch);
  return html`
    <${Shown} reading=${reading} show=${(/** @type {FeedPage} */ { items }) => (items.length || !reading.isFirst ? show(items) : empty)} />
    ${reading.pager}`;
}
