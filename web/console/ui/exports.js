import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { request } from "../core/request.js";

/** @import { Query } from "../core/request.js" */

const types = { CSV: "text/csv", NDJSON: "application/x-ndjson" };

/**
 * Gives the buttons that download all that a query chooses, and the last download's error.
 * @param {string} path @param {Query} query @param {string} name of the file, without its ending
 */
export function useExports(path, query, name) {
  const { busy, error, run } = useAction();
  const buttons = Object.entries(types).map(([label, type]) => html`
    <button disabled=${busy} onClick=${() => run(() => save(path, query, type, `${name}.${label.toLowerCase()}`))}>Export ${label}</button>`);
  return { buttons, error };
}

/**
 * A plain link could send neither the token nor the type.
 * @param {string} path @param {Query} query @param {string} type @param {string} fileName
 */
async function save(path, query, type, fileName) {
  const response = await request(path, { query, headers: { Accept: type } });
  const url = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
  URL.revokeObjectURL(url);
}
