import { fetchWithProgress } from "./progress.js";
import { watchSilence } from "./silence.js";

/** A refusal by the server, or no answer at all, which has the status 0. */
export class Problem extends Error {
  /** How far a file is stored, if its upload failed after that. @type {{stored_line: number} | undefined} */
  stored;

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
/**
 * @typedef {{method?: string, query?: Query, headers?: Record<string, string>, body?: BodyInit, signal?: AbortSignal} & Watch} Options
 * @typedef {{patience?: number, onSent?: (bytes: number) => void}} Watch
 *   `patience` is for how many seconds a server that is alive may send nothing. By default only a GET has such a limit.
 */

/** Twice what a server allows a read by default. */
const readPatience = 60;

/** @param {string} path under /v1 @param {Query} query */
export function urlOf(path, query = {}) {
  const url = new URL(`v1/${path}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value != null) url.searchParams.set(name, String(value));
  }
  return url.href;
}

/**
 * Returns a successful response, whose whole body has arrived, or throws a Problem.
 * @param {string} path under /v1
 * @param {Options} options
 */
export async function request(path, { query, ...options } = {}) {
  const headers = new Headers({ "Content-Type": "application/json", ...options.headers });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await exchange(urlOf(path, query), { ...options, headers });
  if (response.ok) return response;
  // A proxy's error is not JSON.
  const problem = await response.json().catch(() => ({}));
  const retryAfter = Number(response.headers.get("Retry-After")) || undefined;
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  throw Object.assign(new Problem(response.status, detail, problem.errors, retryAfter), { stored: problem.stored });
}

/**
 * Sends a request and takes in its answer, unless the server falls silent.
 * @param {string} url @param {RequestInit & Watch} options
 */
async function exchange(url, { patience, onSent, ...options }) {
  const silence = watchSilence(patience ?? (options.method ? Infinity : readPatience));
  const signal = AbortSignal.any([silence.signal, ...(options.signal ? [options.signal] : [])]);
  // After a redirect a browser may send a GET in place of a write, which would then seem to have succeeded.
  const redirect = options.method ? "manual" : "follow";
  try {
    const response = await (onSent ? fetchWithProgress(url, { ...options, signal }, onSent) : fetch(url, { ...options, signal, redirect, cache: "no-store" }));
    if (response.type === "opaqueredirect") throw new Problem(302, "The request was redirected, so nothing was done. Load the console again.");
    const body = await new Response(response.body?.pipeThrough(silence.listener)).blob();
    return new Response(body.size ? body : null, response);
  } catch (error) {
    if (error instanceof Problem || options.signal?.aborted) throw error;
    if (!silence.signal.aborted) throw new Problem(0, "The server cannot be reached.");
    throw new Problem(0, `The server does not answer: the request timed out.${options.method ? " If it was a change, it may still take effect." : ""}`);
  } finally {
    silence.end();
  }
}
