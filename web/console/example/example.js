import { createTopology, push } from "../core/api.js";
import { forget } from "../core/history.js";
import { rest, useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { hasStatus, isTransient } from "../core/request.js";
import { go } from "../core/route.js";
import { prices, requestsAt } from "./traffic.js";

const job = "example";
const flag = "pushing examples";
const pastSeconds = 45 * 60;
const now = () => Math.floor(Date.now() / 1000);
let pushedUntil = now();

/** @param {number} seconds the most to catch up on */
async function catchUp(seconds) {
  const from = Math.max(pushedUntil, now() - seconds);
  pushedUntil = now();
  const requests = Array.from({ length: pushedUntil - from }, (_, i) => requestsAt(from + i)).flat();
  if (requests.length) await push(job, "requests", { body: JSON.stringify(requests), query: { wait: true, timeout: "1s" } });
}

/** Creates the example's job with some history, and opens it. This tab then feeds it until told to stop. */
export async function startExample() {
  const document = await (await fetch(new URL("topology.yaml", import.meta.url))).text();
  const created = await createTopology(document);
  pushedUntil = 0;
  await push(job, "prices", { body: JSON.stringify(prices) });
  await catchUp(created.job.accepted_batch_id ? 1 : pastSeconds + (now() % 60));
  forget(job); // That one burst would dwarf all else in the chart of throughput.
  sessionStorage.setItem(flag, "true");
  go("jobs", job, "states");
}

/** Pushes to the example's job each second while that is switched on, for as long as the page lives. */
export async function feedExample() {
  for (;;) {
    await rest(1000);
    if (sessionStorage.getItem(flag) !== "true") continue;
    await catchUp(pastSeconds).catch((error) => isTransient(error) || hasStatus(error, 401) || sessionStorage.removeItem(flag));
  }
}

/** @param {{name: string}} props */
export function ExampleSwitch({ name }) {
  const [, setPushing] = useKept(flag);
  if (name !== job || sessionStorage.getItem(flag) !== "true") return null;
  return html`
    <span class="muted wide">This tab is pushing made-up requests.</span>
    <button onClick=${() => setPushing(false)}>Stop pushing</button>`;
}
