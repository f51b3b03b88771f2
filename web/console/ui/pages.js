// The page of a list is in the URL, so a reload or a link gives the same rows.

import { useLayoutEffect, useRef } from "preact/hooks";
import { count } from "../core/format.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { pageParams, setParams } from "../core/route.js";

/** @typedef {{before: number, cursor?: string}} Place Where a page starts: after so many rows, and at this cursor if that is known. */

const mostSkipped = 1000;

/** @param {URLSearchParams} params @returns {Place} */
export function placeIn(params) {
  const from = Number(params.get(pageParams.from));
  return { before: Number.isSafeInteger(from) && from > 1 ? from - 1 : 0, cursor: params.get(pageParams.cursor) ?? undefined };
}

/** @param {Place} place */
const turnTo = ({ before, cursor = "" }) => setParams({ [pageParams.from]: before ? String(before + 1) : "", [pageParams.cursor]: cursor });

/**
 * Reads the page that the URL names, as useLive does, and gives the pager to put under it.
 * @template {{cursor: string | null}} T
 * @param {object} list
 * @param {URLSearchParams} list.params
 * @param {number} list.limit
 * @param {(page: PageQuery, signal: AbortSignal) => Promise<T>} list.read The last page's cursor is null.
 * @param {(page: T) => unknown[]} list.rowsOf
 * @param {unknown[]} inputs @param {() => unknown} [stamp]
 * @returns {Reading<T> & {pager: Children, isFirst: boolean}}
 */
export function usePages({ params, limit, read, rowsOf }, inputs, stamp) {
  const place = placeIn(params);

  /** A cursor leads only forwards, so a page that has none is found by counting from the first. @param {AbortSignal} signal */
  async function readPage(signal) {
    let { cursor } = place;
    for (let left = cursor ? 0 : place.before; left > 0; ) {
      const skipped = await read({ limit: Math.min(left, mostSkipped), cursor }, signal);
      if (!skipped.cursor) throw new Error(`This list does not reach row ${count(place.before + 1)}.`);
      [left, cursor] = [left - rowsOf(skipped).length, skipped.cursor];
    }
    return read({ limit, cursor }, signal);
  }

  const reading = useLive(readPage, [...inputs, place.before, place.cursor], stamp);
  const page = reading.data;
  const shown = page ? rowsOf(page).length : 0;
  const next = page?.cursor ? { before: place.before + shown, cursor: page.cursor } : undefined;
  const isFirst = !place.before && !place.cursor;
  return { ...reading, isFirst, pager: (shown > 0 || !isFirst || !page) && html`<${Pager} ...${{ place, limit, shown, next }} />` };
}

/** @param {{place: Place, limit: number, shown: number, next?: Place}} props */
export function Pager({ place, limit, shown, next }) {
  // Each page that Next has led to has the one before it here, which may have been shorter than the limit.
  const earlier = useRef(/** @type {Map<string | undefined, Place>} */ (new Map())).current;
  const previous = (place.cursor && earlier.get(place.cursor)) || { before: Math.max(0, place.before - limit) };
  const isFirst = !place.before && !place.cursor;

  // Next is disabled while its page is read, which takes the keyboard's focus from it.
  const pressed = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (!shown) return;
    if (document.activeElement === document.body) pressed.current?.focus({ preventScroll: true });
    pressed.current = null;
  }, [shown]);
  /** @param {EventOn<HTMLElement>} event */
  function turnToNext(event) {
    if (!next) return;
    pressed.current = event.currentTarget;
    earlier.set(next.cursor, place);
    turnTo(next);
  }

  return html`
    <footer>
      <span class="muted grow">${shown > 0 && `Rows ${count(place.before + 1)} to ${count(place.before + shown)}`}</span>
      ${!isFirst && html`<button onClick=${() => turnTo({ before: 0 })}>First page</button>`}
      <button data-repeats disabled=${isFirst} onClick=${() => turnTo(previous)}>Previous</button>
      <button data-repeats disabled=${!next} onClick=${turnToNext}>Next</button>
    </footer>`;
}
