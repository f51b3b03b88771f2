// What a topology's definition and plan say of its SQL views.

import { at } from "./json.js";

/**
 * Returns a view's SELECT, or "" if the name is not a view's.
 * @param {Tuple} definition @param {string} name
 * @returns {string}
 */
export const sqlOf = (definition, name) => at(definition, "views", name, "sql") ?? at(definition, "views", name) ?? "";

/**
 * Returns the paths, as dead letters have them, of a view and of all the views that it is built on.
 * @param {Plan} plan @param {string} name
 */
export function pathsBehind({ views = [] }, name) {
  const found = new Set(views.filter((view) => view.name === name));
  for (const { operators } of found) {
    for (const view of views) {
      if (operators.some(({ does }) => does.startsWith(`read ${view.name} (`))) found.add(view);
    }
  }
  return [...found].map((view) => `views.${view.name}`);
}
