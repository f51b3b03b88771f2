// A feed is read from its oldest item on, so its newest ones have to be searched for.

import { hasStatus } from "./request.js";

const [wanted, limit] = [100, 1000];

/** @typedef {(query: import("./request.js").Query & {limit: number}) => Promise<FeedPage>} Read */
/** @typedef {FeedPage & {crowded?: number}} Tail `crowded` is a batch with too many items to read, whose last ones are left out. */

/**
 * Returns a feed's newest items, oldest first.
 * @param {Read} read
 * @param {number} committed the job's batch
 * @param {Tail} [known] what an earlier call returned
 * @returns {Promise<Tail>}
 */
export async function tailOf(read, committed, known) {
  const next = known && (await read({ cursor: known.cursor, limit }).catch(ifSwept(() => undefined)));
  const followsOn = known && next && next.items.length < limit;
  const tail = followsOn ? { ...known, ...next, items: [...known.items, ...next.items] } : await search(read, committed);
  const items = tail.items.slice(-wanted);
  return { items, cursor: tail.cursor, crowded: items.some(({ batch_id }) => batch_id === tail.crowded) ? tail.crowded : undefined };
}

/**
 * Steps back in growing strides until enough items follow, and halves the last stride if too many do.
 * @param {Read} read @param {number} committed
 * @returns {Promise<Tail>}
 */
async function search(read, committed) {
  // The first step is to the batch after this one, since the job may have gone on.
  let [tooFew, tooMany, stride] = [committed + 2, 0, 1];
  let few = await read({ from_batch: "next", limit });
  /** @type {FeedItem[]} */
  let many = [];
  while (tooFew - tooMany > 1 && few.items.length < wanted) {
    const from = tooMany ? Math.ceil((tooFew + tooMany) / 2) : Math.max(1, tooFew - stride);
    const page = await read({ from_batch: from, limit }).catch(ifSwept(() => read({ limit })));
    if (page.items.length < limit) [tooFew, few] = [from, page];
    else [tooMany, many] = [from, page.items];
    stride *= 4;
  }
  if (!tooMany || few.items.length >= wanted) return few;
  const before = many.filter(({ batch_id }) => batch_id < (few.items[0]?.batch_id ?? Infinity));
  return { ...few, items: [...before, ...few.items], crowded: before.length === limit ? before[limit - 1].batch_id : undefined };
}

/**
 * @template T
 * @param {() => T} instead
 */
const ifSwept = (instead) => (/** @type {Error} */ error) => (hasStatus(error, 410) ? instead() : Promise.reject(error));
