import { useRef, useState } from "preact/hooks";
import { readFeed } from "../core/api.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
import { tailOf } from "../core/tail.js";
import { Card, Checkbox, Failure, Loading, Select } from "./parts.js";
import { usePages } from "./table.js";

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
  const { data: tail, error } = useLive(follow, [], () => followed.current);
  return html`
    <${Pending} error=${error} loaded=${tail} />
    ${tail && (tail.items.length ? show(tail.items.toReversed()) : empty)}
    ${tail?.crowded && html`<footer class="muted">Batch ${tail.crowded} has more than these. Oldest first shows them all.</footer>`}`;
}

/** @param {FeedProps} props */
function Pages({ path, filter, batch, empty, show }) {
  const { cursor, pager } = usePages(path);
  const { data: page, error } = useLive((signal) => readFeed(path, { query: { ...filter, cursor, limit }, signal }), [cursor], () => batch);
  const next = page?.items.length === limit ? page.cursor : null;
  return html`
    <${Pending} error=${error} loaded=${page} />
    ${page && (page.items.length || cursor ? [show(page.items), pager(page.items.length, next)] : empty)}`;
}

/** @param {{error?: Error, loaded: unknown}} props */
const Pending = ({ error, loaded }) => (error ? html`<div class="padded"><${Failure} error=${error} /></div>` : !loaded && html`<${Loading} />`);
