import { plural } from "../core/format.js";
import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Notice } from "./parts.js";

/**
 * Says that an answer lacks the rows on which a view's expressions fail, if there are any.
 * @param {{name: string, failing?: number, paths?: string[]}} props `paths` has those of the views that may be at fault, if they are known.
 */
export function Failing({ name, failing, paths = [] }) {
  if (!failing) return null;
  const link = href("jobs", name, "dead-letters") + (paths.length === 1 ? `?step=${paths[0]}` : "");
  return html`
    <${Notice} tone="warning" actions=${html`<a class="button" href=${link}>See the dead letters</a>`}>
      <b>${plural(failing, "row")} ${failing === 1 ? "is" : "are"} failing, and left out.</b>
      <p>An expression fails in ${paths.length === 1 ? "this view" : paths.length ? "this view or in one that it reads" : "a view that this reads"}, so totals may be short.
        ${" "}A row counts again once it, or the SQL, is corrected.</p>
    <//>`;
}
