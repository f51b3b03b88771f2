// Works out from a topology's text which events are behind a state's row: those of one source for which the expressions of the
// row's key have its values. It follows names, and knows nothing of filters and joins, so the page shows the condition for editing.

import { at, textOf } from "../core/json.js";
import { sqlName } from "../core/sql.js";
import { writerOf } from "../core/states.js";
import { inputsOf, sqlOf, viewsBehind } from "../core/views.js";
import { fieldsIn, overSource, selectList, substitute } from "./expressions.js";

/** @import { Definitions } from "./expressions.js" */

/**
 * @typedef {object} Origin
 * @property {string} source
 * @property {{field: Field, expression: string}[]} key The key's fields that can be computed from the source's.
 * @property {string} filter The condition that a roll-up's rows were chosen by, over the source's fields, or "".
 * @property {string[]} untraced What else narrows a row, and cannot be computed from them.
 */

/**
 * Of the sources behind a state, chooses the one that has the most of its key, and of several such the one that is read first.
 * @param {TabProps} props @param {StateShape} shape of the rows that the query gave @param {import("../core/request.js").Query} query
 * @returns {Origin | undefined}
 */
export function originOf({ schema, plan, definition }, shape, { rollup, where }) {
  const sql = sqlOf(definition, shape.name);
  const { layers, inputs } = sql ? traceView(definition, plan, shape.name) : traceStream(definition, shape.name);
  const sources = inputs?.flatMap((input) => schema.sources.filter(({ name }) => name === input)) ?? schema.sources;
  const terms = selectList(`select ${rollup ?? ""}`);
  const origins = sources.filter((source) => source.connector?.kind !== "postgres").map((source) => {
    const trace = (/** @type {string} */ expression) => overSource(layers.reduce(substitute, expression), source, schema.sources);
    const key = shape.key.map((field) => ({ field, expression: trace(substitute(sqlName(field.name), terms)) }));
    const untraced = key.filter(({ expression }) => !expression).map(({ field }) => field.name);
    // A rolled-up row has only the rows that the filter chose. One on their values says nothing of single events.
    const values = schema.states.find(({ name }) => name === shape.name)?.values ?? [];
    const chosen = rollup && where ? String(where) : "";
    const filter = values.some(({ name }) => fieldsIn(chosen).includes(name.toLowerCase())) ? "" : trace(chosen);
    if (chosen && !filter) untraced.push(chosen);
    return { source: source.name, key: key.filter(({ expression }) => expression), filter, untraced };
  });
  const [best] = origins.toSorted((a, b) => a.untraced.length - b.untraced.length);
  // A view with no key may have any number of rows, which nothing would tell apart.
  const isOneRow = !shape.key.length && (!sql || (shape.rolls_up && !/\bgroup\s+by\b/i.test(sql)));
  return best?.key.length || isOneRow ? best : undefined;
}

/**
 * Goes back from the step that writes a state to its source, or to a merge or a join. A keyed source is its own origin.
 * @param {Tuple} definition @param {string} state
 */
function traceStream(definition, state) {
  const writer = writerOf(definition, state);
  /** @type {Definitions[]} */
  const layers = [];
  let [name, end] = [writer?.stream ?? state, writer?.index];
  for (; writer && at(definition, "streams", name); [name, end] = [at(definition, "streams", name, "from"), undefined]) {
    for (const step of (at(definition, "streams", name, "steps") ?? []).slice(0, end).toReversed()) {
      /** @type {Tuple} */
      const made = at(step, "each") ?? at(step, "map") ?? new Map();
      layers.push(new Map([...made].map(([field, expression]) => [field.toLowerCase(), textOf(expression)])));
    }
  }
  return { layers, inputs: name ? [name] : undefined };
}

/** @param {Tuple} definition @param {Plan} plan @param {string} name */
function traceView(definition, plan, name) {
  const views = viewsBehind(plan, name);
  const layers = views.map((view) => selectList(sqlOf(definition, view.name)));
  return { layers, inputs: views.flatMap(inputsOf) };
}
