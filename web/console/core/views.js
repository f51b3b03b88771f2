// What a topology's definition and plan say of its SQL views.

import { at } from "./json.js";

/**
 * Returns a view's SELECT, or "" if the name is not a view's.
 * @param {Tuple} definition @param {string} name
 * @returns {string}
 */
export const sqlOf = (definition, name) => at(definition, "views", name, "sql") ?? at(definition, "views", name) ?? "";

/**
 * Returns the names of the sources, states and views that a view reads itself.
 * @param {ViewPlan} view
 */
export const inputsOf = ({ operators }) => operators.flatMap(({ does }) => /^read (\S+)/.exec(does)?.[1] ?? []);

/**
 * Returns a view and all the views that it is built on.
 * @param {Plan} plan @param {string} name
 */
export function viewsBehind({ views = [] }, name) {
  const found = new Set(views.filter((view) => view.name === name));
  for (const reader of found) {
    for (const view of views) {
      if (inputsOf(reader).includes(view.name)) found.add(view);
    }
  }
  return [...found];
}

/**
 * Returns their paths, as dead letters have them.
 * @param {Plan} plan @param {string} name
 */
export const pathsBehind = (plan, name) => viewsBehind(plan, name).map((view) => `views.${view.name}`);
