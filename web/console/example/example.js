import { getSchema, getTopology, listJobs, push, putTopology } from "../core/api.js";
import { forget } from "../core/history.js";
import { rest, useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { hasStatus, isTransient } from "../core/request.js";
import { go } from "../core/route.js";
import { prices, requestsAt } from "./traffic.js";

/** @typedef {{name: string, id: number}} FedJob The job that this tab pushes to. */

const flag = "fed example";
const pastSeconds = 45 * 60;
const now = () => Math.floor(Date.now() / 1000);
let pushedUntil = now();

/** @returns {FedJob | null} */
const fedJob = () => JSON.parse(sessionStorage.getItem(flag) ?? "null");

/** @param {string} name @param {number} seconds the most to catch up on */
async function catchUp(name, seconds) {
  const from = Math.max(pushedUntil, now() - seconds);
  pushedUntil = now();
  const requests = Array.from({ length: pushedUntil - from }, (_, i) => requestsAt(from + i)).flat();
  if (requests.length) await push(name, "requests", { body: JSON.stringify(requests), query: { wait: true, timeout: "1s" } });
}

/**
 * Whether a job is the example, edited or not: one whose requests have exactly the made-up fields.
 * @param {string} name
 */
async function isExample(name) {
  const fields = (await getSchema(name)).sources.find((source) => source.name === "requests")?.fields ?? [];
  return fields.map((field) => field.name).sort().join() === Object.keys(requestsAt(now())[0]).sort().join();
}

/**
 * Finds the example's job, or creates it under the first name that no other job has.
 * @returns {Promise<{name: string, job: Job}>}
 */
async function findOrCreate() {
  const jobs = await listJobs();
  for (let n = 1; ; n++) {
    const name = n > 1 ? `example-${n}` : "example";
    const listed = jobs.find((one) => one.name === name);
    if (listed && (await isExample(name))) return listed;
    if (listed) continue;
    const document = await (await fetch(new URL("topology.yaml", import.meta.url))).text();
    await putTopology(name, document.replace(/^name: .*/, `name: ${name}`), undefined, {});
    await push(name, "prices", { body: JSON.stringify(prices) });
    return { name, job: (await getTopology(name)).job };
  }
}

/** Opens the example's job, with some history if it is new. This tab then feeds it until told to stop. */
export async function startExample() {
  const { name, job } = await findOrCreate();
  pushedUntil = 0;
  await catchUp(name, job.accepted_tuples > prices.length ? 1 : pastSeconds + (now() % 60));
  forget(name); // That one burst would dwarf all else in the chart of throughput.
  sessionStorage.setItem(flag, JSON.stringify({ name, id: job.id }));
  go("jobs", name, "states");
}

/** @param {FedJob} fed */
async function feed({ name, id }) {
  // A later job of the same name may count real requests.
  if ((await getTopology(name)).job.id === id) await catchUp(name, pastSeconds);
  else sessionStorage.removeItem(flag);
}

/** Pushes to the example's job each second while that is switched on, for as long as the page lives. */
export async function feedExample() {
  for (;;) {
    await rest(1000);
    const fed = fedJob();
    if (fed) await feed(fed).catch((error) => isTransient(error) || hasStatus(error, 401) || sessionStorage.removeItem(flag));
  }
}

/** @param {{job: Job}} props */
export function ExampleSwitch({ job }) {
  const [, setFed] = useKept(flag);
  if (fedJob()?.id !== job.id) return null;
  return html`
    <span class="muted wide">This tab is pushing made-up requests.</span>
    <button onClick=${() => setFed(null)}>Stop pushing</button>`;
}
