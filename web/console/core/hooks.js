import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { hasStatus, isTransient } from "./request.js";

const [interval, slowAfter] = [1000, 4000];

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Sleeps, and then waits for as long as the page is hidden.
 * @param {number} milliseconds
 */
export async function rest(milliseconds) {
  await sleep(milliseconds);
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/**
 * Loads when the inputs change, again when the stamp has changed, and again after a passing failure.
 * The data and the error are always those of the present inputs, so nothing is shown under another request's label.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs What is being read. To read the same again, use the stamp or `refresh`.
 * @param {() => unknown} [stamp]
 * @returns {Reading<T>}
 */
export function useLive(load, inputs, stamp) {
  const { dataInputs, errorInputs, ...reading } = useLatest(load, inputs, stamp);
  return { ...reading, data: areSame(dataInputs, inputs) ? reading.data : undefined, error: areSame(errorInputs, inputs) ? reading.error : undefined };
}

/**
 * A stamp that changes with a job's batch, and also every so many seconds, since rows expire, are swept and are erased with no new batch.
 * @param {number} batch
 */
export const batchStamp = (batch, seconds = 15) => `${batch} ${Math.floor(Date.now() / 1000 / seconds)}`;

/** @param {unknown[] | undefined} a @param {unknown[]} b */
const areSame = (a, b) => a?.every((input, i) => input === b[i]) ?? false;

/**
 * Is like useLive, but the last data and error stay while other inputs are loaded. That suits a check of what is being typed.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {() => unknown} [stamp]
 * @returns {Reading<T> & {dataInputs?: unknown[], errorInputs?: unknown[]}}
 */
export function useLatest(load, inputs, stamp = () => null) {
  const [success, setSuccess] = useState(/** @type {{data?: T, readAt?: number, dataInputs?: unknown[]}} */ ({}));
  const [attempt, setAttempt] = useState(/** @type {{error?: Error, answers?: unknown[], isSlow?: boolean}} */ ({}));
  const [refreshes, setRefreshes] = useState(0);
  const asked = [...inputs, refreshes];
  const latest = useRef({ load, stamp });
  latest.current = { load, stamp };

  /** @param {AbortSignal} signal @returns {Promise<Error | undefined>} */
  async function loadOnce(signal) {
    const timer = setTimeout(() => signal.aborted || setAttempt((now) => ({ ...now, isSlow: true })), slowAfter);
    const error = await latest.current.load(signal).then(
      (data) => void (signal.aborted || setSuccess({ data, readAt: Date.now() / 1000, dataInputs: inputs })),
      (failure) => failure,
    );
    clearTimeout(timer);
    if (!signal.aborted) setAttempt({ error, answers: asked });
    return error;
  }

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    for (let tookBefore = 0; !signal.aborted; ) {
      const [seen, started] = [latest.current.stamp(), performance.now()];
      const error = await loadOnce(signal);
      const took = hasStatus(error, 0) ? 0 : performance.now() - started;
      // A read that is costly to the server is made less often. One slow answer does not show that it is.
      await rest(Math.max(interval, 3 * Math.min(took, tookBefore)));
      tookBefore = took;
      while (!signal.aborted && !isTransient(error) && latest.current.stamp() === seen) await rest(interval / 4);
    }
  }

  useEffect(() => {
    const controller = new AbortController();
    follow(controller.signal);
    return () => controller.abort();
  }, asked);
  const { error, answers, isSlow = false } = attempt;
  return { ...success, error, errorInputs: answers?.slice(0, -1), isSlow, fresh: areSame(answers, asked), refresh: () => setRefreshes((n) => n + 1) };
}

/**
 * Runs what a user asks for, and tracks whether it is under way or has failed. Meanwhile it ignores further calls:
 * a button is disabled only by the next render, and a second click can come before that.
 * @param {unknown[]} [circumstances] A failure is forgotten when these change, since it may no longer hold.
 */
export function useAction(circumstances = []) {
  const [state, setState] = useState(/** @type {{busy: boolean, error?: Error}} */ ({ busy: false }));
  useLayoutEffect(() => setState((now) => (now.error ? { busy: false } : now)), circumstances);
  const isRunning = useRef(false);
  useLayoutEffect(() => {
    isRunning.current = state.busy;
  }, [state]);
  /** @param {() => Promise<unknown>} action */
  function run(action) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    action().then(() => setState({ busy: false }), (error) => setState({ busy: false, error }));
  }
  return { ...state, run };
}

/**
 * State that outlasts a change of view, and a reload. A component must keep to one key.
 * @template T
 * @param {string} key
 * @returns {[T | null, (value: T | null) => void]}
 */
export function useKept(key) {
  const [value, setValue] = useState(() => JSON.parse(sessionStorage.getItem(key) ?? "null"));
  /** @param {T | null} next */
  function keep(next) {
    setValue(next);
    sessionStorage.setItem(key, JSON.stringify(next));
  }
  return [value, keep];
}

/** Measures the element that is given the ref. */
export function useWidth() {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry.contentRect.width)));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return { ref, width };
}
