/** A refusal by the server, or no answer at all, which has the status 0. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail @param {Fault[]} [faults] @param {number} [retryAfter] in seconds */
  constructor(status, detail, faults = [{ message: detail }], retryAfter = 1) {
    super(detail);
    this.status = status;
    this.faults = faults;
    this.retryAfter = retryAfter;
  }
}

/**
 * Whether the same request may yet succeed.
 * @param {unknown} error
 * @returns {error is Problem & {status: 0 | 408 | 429 | 500}}
 */
export const isTransient = (error) => error instanceof Problem && ([0, 408, 429].includes(error.status) || error.status >= 500);

/** @param {unknown} error @param {...number} statuses */
export const hasStatus = (error, ...statuses) => error instanceof Problem && statuses.includes(error.status);

/** @param {Error} error @returns {Fault[]} */
export const faultsOf = (error) => (error instanceof Problem ? error.faults : [{ message: error.message }]);

/** The bearer token, which lasts as long as the browser's tab. */
export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} secret */
  set: (secret) => sessionStorage.setItem("token", secret),
  forget: () => sessionStorage.removeItem("token"),
};

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query Null and undefined are left out. */
/** @typedef {{method?: string, query?: Query, headers?: Record<string, string>, body?: BodyInit, signal?: AbortSignal}} Options */

/** @param {string} path under /v1 @param {Query} query */
export function urlOf(path, query = {}) {
  const url = new URL(`v1/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value != null) url.searchParams.set(name, String(value));
  }
  return url.href;
}

/**
 * Returns a successful response, or throws a Problem.
 * @param {string} path under /v1
 * @param {Options} options
 */
export async function request(path, { query, ...options } = {}) {
  const headers = new Headers({ "Content-Type": "application/json", ...options.headers });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  // After a redirect a browser may send a GET in place of a write, which would then seem to have succeeded.
  const redirect = options.method ? "manual" : "follow";
  const response = await fetch(urlOf(path, query), { ...options, headers, redirect, cache: "no-store" }).catch(unanswered);
  if (response.ok) return response;
  if (response.type === "opaqueredirect") throw new Problem(302, "The request was redirected, so nothing was done. Load the console again.");
  // A proxy's error is not JSON.
  const problem = await response.json().catch(() => ({}));
  const retryAfter = Number(response.headers.get("Retry-After")) || undefined;
  throw new Problem(response.status, problem.detail ?? `The server answered ${response.status}.`, problem.errors, retryAfter);
}

/** @param {Error} error @returns {never} */
export function unanswered(error) {
  throw error.name === "AbortError" ? error : new Problem(0, "The server cannot be reached.");
}
