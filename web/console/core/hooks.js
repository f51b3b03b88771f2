import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isTransient } from "./request.js";

const interval = 1000;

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
 * The last data stays meanwhile, and `fresh` says whether the latest inputs have had an answer.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {() => unknown} [stamp]
 * @returns {{data?: T, error?: Error, fresh: boolean}}
 */
export function useLive(load, inputs, stamp = () => null) {
  const [result, setResult] = useState(/** @type {{data?: T, error?: Error, inputs?: unknown[]}} */ ({}));
  const latest = useRef({ load, stamp });
  latest.current = { load, stamp };

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    while (!signal.aborted) {
      const [seen, started] = [latest.current.stamp(), performance.now()];
      const outcome = await latest.current.load(signal).then((data) => ({ data, error: undefined }), (error) => ({ error }));
      if (signal.aborted) return;
      setResult(({ data }) => ({ data, ...outcome, inputs }));
      // A read that is costly to the server is made less often.
      await rest(Math.max(interval, 3 * (performance.now() - started)));
      while (!signal.aborted && !isTransient(outcome.error) && latest.current.stamp() === seen) await rest(interval / 4);
    }
  }

  useEffect(() => {
    const controller = new AbortController();
    follow(controller.signal);
    return () => controller.abort();
  }, inputs);
  return { data: result.data, error: result.error, fresh: result.inputs?.every((input, i) => input === inputs[i]) ?? false };
}

/**
 * Runs what a user asks for, and tracks whether it is under way or has failed. Meanwhile it ignores further calls:
 * a button is disabled only by the next render, and a second click can come before that.
 */
export function useAction() {
  const [state, setState] = useState(/** @type {{busy: boolean, error?: Error}} */ ({ busy: false }));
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
