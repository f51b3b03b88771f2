import { useRef, useState } from "preact/hooks";
import { readFeed } from "../core/api.js";
import { batchStamp } from "../core/hooks.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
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
 * An output or the dead letters, by pages. The first page of the newest follows them as they arrive.
 * @param {FeedProps} props
 */
export function Feed({ title, path, filter, batch, params, tools, empty, show }) {
  const [live, setLive] = useState(true);
  const isNewest = params.get("order") !== "oldest";
  const query = { ...filter, order: isNewest ? "newest" : "oldest" };

  /** A feed always has a cursor, so only a further read tells whether a page is its last. @param {PageQuery} page @param {AbortSignal} signal */
  async function read(page, signal) {
    const { items, cursor } = await readFeed(path, { query: { ...query, ...page }, signal });
    const hasMore = items.length === page.limit && (await readFeed(path, { query: { ...query, cursor, limit: 1 }, signal })).items.length > 0;
    return { items, cursor: hasMore ? cursor : null };
  }
  const followed = useRef("");
  function stamp() {
    if (live || !isNewest) followed.current = batchStamp(batch);
    return followed.current;
  }
  const reading = usePages({ params, limit, read, rowsOf: ({ items }) => items }, [JSON.stringify(query)], stamp);

  const allTools = html`
    ${tools}
    <${Select} label="Order" value=${isNewest ? "" : "oldest"} options=${[["", "Newest first"], ["oldest", "Oldest first"]]}
      onChange=${(/** @type {string} */ order) => setParams({ order })} />
    ${isNewest && html`<${Checkbox} label="Live" checked=${live} onChange=${setLive} />`}`;
  return html`
    <${Card} title=${title} tools=${allTools}>
      <${Shown} reading=${reading} show=${(/** @type {FeedPage} */ { items }) => (items.length || !reading.isFirst ? show(items) : empty)} />
      ${reading.pager}
    <//>`;
}
