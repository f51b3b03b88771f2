import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { sqlEquals } from "../core/sql.js";

/** A name, or one call with its casts. Any other expression needs parentheses before an `=`. */
const isTight = (/** @type {string} */ expression) => /^("[^"]*"|\w+)(\([^()]*\))?(::\w+)*$/.test(expression);

/**
 * Links a state's row to the events that have its key, up to the batch as of which it was read.
 * @param {string} name of the topology @param {string} state @param {import("./origin.js").Origin} origin @param {Tuple} row @param {number} batch
 */
export function eventsLink(name, state, { source, key, filter, untraced }, row, batch) {
  const conditions = key.map(({ field, expression }) => sqlEquals(isTight(expression) ? expression : `(${expression})`, field, row.get(field.name) ?? null));
  const where = [...conditions, ...(filter ? [`(${filter})`] : [])].join(" and ");
  const given = Object.entries({ behind: state, untraced: untraced.join(", "), where, to_batch: String(batch) });
  const params = new URLSearchParams(given.filter(([, value]) => value));
  return html`<a class="button to-events" href="${href("jobs", name, "events", source)}?${params}" aria-label="The events behind this row" />`;
}
