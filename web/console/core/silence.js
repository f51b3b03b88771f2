// A request may rightly take minutes, as an export or a rebuild does, so its duration cannot tell that the server has stopped.
// Instead, whenever a request has heard nothing for a while, a second one asks whether the server is alive.

const [quietSeconds, probeSeconds] = [5, 10];

/** @param {number} seconds how long to wait for the answer */
const isAlive = (seconds) => fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(1000 * seconds) }).then(() => true, () => false);

/**
 * Watches one request until `end` is called. The answer's body must pass through `listener`.
 * The signal aborts if the server is not alive, or has sent nothing for `patience` seconds.
 * @param {number} patience
 */
export function watchSilence(patience) {
  const controller = new AbortController();
  let [timer, pieces] = [0, 0];

  /** @param {number} left the seconds of patience */
  function wait(left) {
    const [seconds, heard] = [Math.min(left, quietSeconds), pieces];
    timer = setTimeout(async () => {
      const mayGoOn = left > seconds && (await isAlive(Math.min(left - seconds, probeSeconds)));
      if (pieces !== heard) return;
      if (mayGoOn) wait(left - seconds);
      else controller.abort();
    }, 1000 * seconds);
  }
  function end() {
    pieces++;
    clearTimeout(timer);
  }
  const listener = new TransformStream({
    transform(piece, body) {
      end();
      wait(patience);
      body.enqueue(piece);
    },
  });

  wait(patience);
  return { signal: controller.signal, listener, end };
}
