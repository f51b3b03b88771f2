// Corrects and deletes a row of a keyed source, and finds out what came of that.

import { deleteRows, pathOf, push, readRows } from "../core/api.js";
import { stringify } from "../core/json.js";
import { sqlName, sqlString } from "../core/sql.js";
import { plainText, tupleOf } from "./tuple.js";

/**
 * @typedef {object} KeyedSource
 * @property {string} topology
 * @property {string} name
 * @property {import("./tuple.js").SourceField[]} fields
 * @property {string} [version] The name of the field that is its version.
 * @property {boolean} isRunning Whether its job takes batches now, so that a write is worth waiting for.
 */

/** @typedef {{tone: "good" | "info" | "warning", message: string, hasDeadLetters?: boolean}} Outcome */

/** FIELD=VALUE cannot name a field that is called like a parameter of a read or a deletion. */
const parameters = ["after", "as_of", "cursor", "limit", "order_by", "return", "rollup", "timeout", "wait", "where"];

/** @param {KeyedSource} source @param {Tuple} row */
const keyOf = ({ fields }, row) => fields.filter(({ isKey }) => isKey).map((field) => ({ ...field, text: plainText(field, row.get(field.name) ?? null) }));

/** @param {KeyedSource} source @param {Tuple} row */
export const describeRow = (source, row) => `the row with ${keyOf(source, row).map(({ name, text }) => `${name} ${text}`).join(", ")}`;

/**
 * Returns the parameters that choose a row and no other.
 * @param {KeyedSource} source @param {Tuple} row
 */
function choose(source, row) {
  const { equal = [], where } = Object.groupBy(keyOf(source, row), ({ name }) => (parameters.includes(name) ? "where" : "equal"));
  return {
    ...Object.fromEntries(equal.map(({ name, text }) => [name, text])),
    where: where?.map(({ name, type, text }) => `${sqlName(name)} = cast(${sqlString(text)} as ${type})`).join(" and "),
  };
}

/** @param {KeyedSource} source @param {Tuple} row @returns {Promise<Tuple | undefined>} */
const readAgain = async (source, row) => (await readRows(pathOf(source.topology, "states", source.name), { query: choose(source, row) })).rows[0];

/**
 * A tuple replaces the whole row, so one that was made from an older row would undo what has happened since.
 * @param {KeyedSource} source @param {Tuple} row
 */
async function demandUnchanged(source, row) {
  const now = await readAgain(source, row);
  if (!now) throw new Error("This row is no longer there, so nothing was done.");
  if (stringify(now) !== stringify(row)) throw new Error("This row has changed meanwhile, so nothing was done. Cancel, and look at it again.");
}

/** @param {KeyedSource} source */
const waiting = ({ isRunning }) => (isRunning ? { wait: true, timeout: "20s" } : {});

/** @param {string} what @returns {Outcome} */
const pending = (what) => ({ tone: "info", message: `The ${what} is safe, and waits to be processed.` });

/** @param {string} message @param {Receipt} receipt @returns {Outcome} */
const done = (message, { dead_letters }) => ({ tone: dead_letters ? "warning" : "good", message, hasDeadLetters: Boolean(dead_letters) });

/**
 * @param {KeyedSource} source @param {Tuple} row as it was shown @param {Map<string, string | null>} texts what its fields should be
 * @returns {Promise<Outcome>}
 */
export async function correctRow(source, row, texts) {
  const body = stringify(tupleOf(source.fields, row, texts));
  await demandUnchanged(source, row);
  const receipt = await push(source.topology, source.name, { body, query: waiting(source) });
  if (receipt.dead_letters === undefined) return pending("correction");
  // The server drops a tuple of a lower version without a word, so only the row can tell whether this one applied.
  const after = await readAgain(source, row);
  if (!after) return done(`The correction has removed ${describeRow(source, row)}.`, receipt);
  if (stringify(after) !== stringify(row)) return done(`Corrected ${describeRow(source, row)}.`, receipt);
  if (receipt.dead_letters) return done("The correction has failed, and the row is as it was.", receipt);
  throw new Error(`The row is as it was.${source.version ? ` A correction applies only if its ${source.version} is not lower than the row's.` : ""}`);
}

/** @param {KeyedSource} source @param {Tuple} row as it was shown @returns {Promise<Outcome>} */
export async function deleteRow(source, row) {
  await demandUnchanged(source, row);
  const receipt = await deleteRows(source.topology, source.name, { ...choose(source, row), ...waiting(source) });
  return receipt.dead_letters === undefined ? pending("deletion") : done(`Deleted ${describeRow(source, row)}.`, receipt);
}
