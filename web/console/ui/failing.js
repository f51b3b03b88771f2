import { plural } from "../core/format.js";
import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Notice } from "./parts.js";

/**
 * Says that an answer lacks the rows on which a view's expressions fail, or that a table has and tine cannot hold, if there are any.
 * @param {{name: string, plan: Plan, failing?: number, paths?: string[]}} props
 *   `paths` has those of the views that may be at fault, if they are known.
 */
export function Failing({ name, plan, failing, paths = [] }) {
  if (!failing) return null;
  const hasTables = plan.connectors?.some(({ kind }) => kind === "postgres");
  const link = href("jobs", name, "dead-letters") + (paths.length === 1 && !hasTables ? `?step=${paths[0]}` : "");
  const where = paths.length === 1 ? "this view" : paths.length ? "this view or in one that it reads" : "a view that this reads";
  return html`
    <${Notice} tone="warning" actions=${html`<a class="button" href=${link}>See the dead letters</a>`}>
      <b>${plural(failing, "row")} ${failing === 1 ? "is" : "are"} failing, and left out.</b>
      <p>${hasTables ? "A table has a value that tine cannot hold, such as NaN, or an" : "An"} expression fails in ${where}, so totals may be short.
        ${" "}A row counts again once it, or the SQL, is corrected.</p>
    <//>`;
}
