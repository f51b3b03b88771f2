// The routes of the HTTP API. An answer is read as plain JSON, and the tuples in it once more, exactly.

import { at, parse, stringify } from "./json.js";
import { request } from "./request.js";

/** @import { Options, Query } from "./request.js" */

/** @param {...string} parts the topology's name, and what follows it */
export const pathOf = (...parts) => ["topologies", ...parts].map(encodeURIComponent).join("/");

/** @param {string} path @param {Options} options */
async function call(path, options) {
  const response = await request(path, options);
  const text = await response.text();
  return { plain: JSON.parse(text), exact: () => parse(text), etag: response.headers.get("ETag") ?? "" };
}

/**
 * Every page depends on this read, which is cheap, so it is given up early.
 * @param {AbortSignal} [signal] @returns {Promise<Listed[]>}
 */
export const listJobs = async (signal) => (await call(pathOf(), { signal, patience: 10 })).plain.topologies;

/** @param {string} name @param {AbortSignal} [signal] @returns {Promise<Topology>} */
export async function getTopology(name, signal) {
  const { plain, exact, etag } = await call(pathOf(name), { signal });
  return { definition: at(exact(), "definition"), document: plain.document, job: plain.job, etag };
}

/** @param {string} name @param {AbortSignal} [signal] @returns {Promise<Schema>} */
export const getSchema = async (name, signal) => (await call(pathOf(name, "schema"), { signal })).plain;

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Plan>} */
export const getPlan = async (name, signal) => (await call(pathOf(name, "plan"), { signal })).plain;

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Commit[]>} */
export const getCommits = async (name, signal) => (await call(pathOf(name, "commits"), { signal })).plain.commits;

/**
 * Replaces the version that has this ETag or, with none, creates the topology.
 * @param {string} name @param {string} document @param {string | undefined} replaces @param {Options} options
 * @returns {Promise<Update>}
 */
export async function putTopology(name, document, replaces, options) {
  const headers = Object.fromEntries([replaces ? ["If-Match", replaces] : ["If-None-Match", "*"]]);
  const { plain, exact, etag } = await call(pathOf(name), { ...options, method: "PUT", body: document, headers });
  const answer = exact();
  const proposed = plain.proposed && { plan: plain.proposed.plan, definition: at(answer, "proposed", "definition") };
  return { ...plain, definition: at(answer, "definition"), proposed, etag };
}

/**
 * Deletes the topology, unless its ETag has changed.
 * @param {string} name @param {string} etag @param {boolean} cascade whether to drop what depends on it in Postgres
 */
export const deleteTopology = (name, etag, cascade) =>
  request(pathOf(name), { method: "DELETE", query: { cascade }, headers: { "If-Match": etag } });

/** @param {string} name @param {"pause" | "resume" | "skip"} action @param {Query} [query] */
export const controlJob = (name, action, query) => request(pathOf(name, "job", action), { method: "POST", query });

/** @param {string} name @param {string} sink @param {string} id the request's webhook-id */
export const skipSinkRequest = (name, sink, id) => request(pathOf(name, "sinks", sink, "skip"), { method: "POST", query: { webhook_id: id } });

/**
 * @param {Tuple} definition @param {Tuple} push one batch: for each source, a format and its text @param {AbortSignal} signal
 * @returns {Promise<DryRun>}
 */
export async function dryRun(definition, push, signal) {
  const body = `{"topology": ${stringify(definition)}, "batches": [${push.size ? `{"push": ${stringify(push)}}` : ""}]}`;
  const { plain, exact } = await call("dry-run", { method: "POST", body, signal });
  const answer = exact();
  const batch = at(answer, "batches", 0);
  return {
    plan: plain.plan,
    ignored: plain.ignored,
    states: at(answer, "states"),
    outputs: at(batch, "outputs") ?? new Map(),
    deadLetters: withTuples(plain.batches[0]?.dead_letters ?? [], at(batch, "dead_letters")),
  };
}

/** @param {File} file of which the server is sent the first MiB @param {string} charset @returns {Promise<Draft>} */
export const draftTopology = async (file, charset) =>
  (await call("draft", { method: "POST", query: { name: file.name, size: file.size, charset }, body: file.slice(0, 1 << 20) })).plain;

/** @param {string} name @param {string} source @param {Options} options @returns {Promise<Receipt>} */
export const push = async (name, source, options) => (await call(pathOf(name, "sources", source), { ...options, method: "POST" })).plain;

/** @param {string} name @param {string} source @param {Query} query @returns {Promise<Receipt>} */
export const deleteRows = async (name, source, query) => (await call(pathOf(name, "sources", source), { query, method: "DELETE" })).plain;

/** @param {string} path of a state or a query @param {Options} options @returns {Promise<RowPage>} */
export async function readRows(path, options) {
  const { plain, exact } = await call(path, options);
  return { ...plain, rows: at(exact(), "rows") };
}

/**
 * Reads until the query's limit is reached, or the feed ends. The server cuts a page of large tuples short.
 * @param {string} path of an output or the dead letters
 * @param {Options & {query: {limit: number}}} options
 * @returns {Promise<FeedPage>}
 */
export async function readFeed(path, options) {
  const { plain, exact } = await call(path, options);
  const items = withTuples(plain.items, at(exact(), "items"));
  const limit = options.query.limit - items.length;
  if (!items.length || !limit) return { cursor: plain.cursor, items };
  const rest = await readFeed(path, { ...options, query: { ...options.query, cursor: plain.cursor, limit } });
  return { cursor: rest.cursor, items: [...items, ...rest.items] };
}

/**
 * Reads until the query's limit is reached, or the log ends. The server cuts a page short if its search takes long.
 * @param {string} path of a source's tuples
 * @param {Options & {query: {limit: number}}} options
 * @returns {Promise<TuplePage>}
 */
export async function readTuples(path, options) {
  const { plain, exact } = await call(path, options);
  const items = withTuples(plain.items, at(exact(), "items"));
  const limit = options.query.limit - items.length;
  if (!plain.cursor || !limit) return { ...plain, items };
  const rest = await readTuples(path, { ...options, query: { ...options.query, cursor: plain.cursor, limit } });
  // A page has the gaps of all the pages after it.
  return { ...plain, cursor: rest.cursor, items: [...items, ...rest.items] };
}

/** @param {FeedItem[]} plain @param {Json} exact the same items @returns {FeedItem[]} */
const withTuples = (plain, exact) => plain.map((item, i) => ({ ...item, tuple: at(exact, i, "tuple") }));

/** @param {string} name @param {Query} query @returns {Promise<RetryReceipt>} */
export const retryDeadLetters = async (name, query) => (await call(pathOf(name, "dead-letters", "retry"), { method: "POST", query })).plain;

/** @param {string} name @param {Subject} subject It goes in the body, since URLs are logged. @param {Query} query @returns {Promise<Erasure>} */
export const erase = async (name, subject, query) => (await call(pathOf(name, "erase"), { method: "POST", body: JSON.stringify(subject), query })).plain;

/** @param {string} name @param {AbortSignal} signal @returns {Promise<Erasure[]>} */
export const listErasures = async (name, signal) => (await call(pathOf(name, "erasures"), { signal })).plain.erasures;

/** @param {string} name @param {Query} query @param {AbortSignal} signal @returns {Promise<LoadPage>} */
export const listLoads = async (name, query, signal) => (await call(pathOf(name, "loads"), { query, signal })).plain;

/** @param {string} name @param {string} source @param {object} order */
export const startLoad = (name, source, order) => request(pathOf(name, "sources", source, "loads"), { method: "POST", body: JSON.stringify(order) });

/** @param {string} name @param {number} id */
export const cancelLoad = (name, id) => request(pathOf(name, "loads", String(id)), { method: "DELETE" });

/** @param {string} name @param {string} format @param {AbortSignal} signal @returns {Promise<SparkPlan[]>} */
export const getSparkPlans = async (name, format, signal) =>
  (await call(pathOf(name, "plan"), { query: { engine: "spark", format: format || "ndjson" }, signal })).plain.spark;

/** @param {Query} query @param {AbortSignal} signal @returns {Promise<{tokens: Token[], cursor: string | null}>} */
export async function listTokens(query, signal) {
  const { plain, exact } = await call("tokens", { query, signal });
  const wheres = at(exact(), "tokens");
  return { ...plain, tokens: plain.tokens.map((/** @type {Token} */ one, /** @type {number} */ i) => ({ ...one, where: at(wheres, i, "where") })) };
}

/** @param {object} order @returns {Promise<{id: string, token: string}>} */
export const createToken = async (order) => (await call("tokens", { method: "POST", body: JSON.stringify(order) })).plain;

/** @param {string} id */
export const revokeToken = (id) => request(`tokens/${encodeURIComponent(id)}`, { method: "DELETE" });

/** @param {AbortSignal} signal @returns {Promise<Access>} */
export const getAccess = async (signal) => (await call("access", { signal })).plain;
