import { useState } from "preact/hooks";
import { denial, describeLimits } from "../core/access.js";
import { controlJob, deleteTopology, getPlan, getSchema, getTopology } from "../core/api.js";
import { count, deadLettersOf, plural, size } from "../core/format.js";
import { useAction, useLatest } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at } from "../core/json.js";
import { hasStatus } from "../core/request.js";
import { go, href } from "../core/route.js";
import { ExampleSwitch } from "../example/example.js";
import { tabs } from "../tabs/tabs.js";
import { GuardedButton, GuardedPage } from "../ui/access.js";
import { Confirm } from "../ui/confirm.js";
import { ConnectorTrouble } from "../ui/connectors.js";
import { Checkbox, Empty, Failure, Notice, Status } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";

/** @param {Listed} listed @param {AbortSignal} signal */
async function describe({ name, version }, signal) {
  const [{ definition }, schema, plan] = await Promise.all([getTopology(name, signal), getSchema(name, signal), getPlan(name, signal)]);
  return { version, definition, schema, plan };
}

/** @param {{listed: Listed, tab?: string, item?: string, params: URLSearchParams, refresh: () => void}} props */
export function JobView({ listed, tab = tabs[0].path, item, params, refresh }) {
  const { name, version, job } = listed;
  // A tab stays open while a new version is described.
  const description = useLatest((signal) => describe(listed, signal), [name, version]);
  const described = description.data;
  const action = useAction([tab, job.status]);
  const { view, needs, needsNoPlan } = tabs.find(({ path }) => path === tab) ?? {};
  /** @param {"pause" | "resume"} verb @param {string} label */
  const control = (verb, label) => html`
    <${GuardedButton} needs="admin" onClick=${() => action.run(() => controlJob(name, verb).then(refresh))}>${label}<//>`;
  const show = () => html`<${GuardedPage} needs=${needs}><${view} ...${{ ...listed, ...described, item, params }} /><//>`;

  return html`
    <header>
      <div class="row">
        <h1>${name}</h1>
        <${Status} status=${job.status} />
        <span class="muted grow version">version ${version}</span>
        <${ExampleSwitch} job=${job} />
        <div class="row">
          ${job.status === "paused" ? control("resume", "Resume") : job.status !== "failed" && control("pause", "Pause")}
          <${Delete} name=${name} id=${job.id} />
        </div>
      </div>
      <p class="muted description">${at(described?.definition, "description")}</p>
      <${LeftOut} name=${name} job=${job} />
      <${Retained} job=${job} />
      ${denial("admin") && html`<p class="muted limits">${describeLimits()}</p>`}
      <nav class="tabs" aria-label="Pages of the job">
        ${tabs.map((one) => html`
          <a href=${href("jobs", name, one.path)} aria-current=${one.path === tab && "page"} title=${one.needs && denial(one.needs)}>${one.label}</a>`)}
      </nav>
    </header>
    <${Failure} error=${action.error} />
    <${Trouble} name=${name} job=${job} retry=${control("resume", "Try again")} refresh=${refresh} />
    <${ConnectorTrouble} name=${name} job=${job} refresh=${refresh} />
    ${!view && html`<${Empty} title="A job has no page named ${tab}" />`}
    ${view && (needsNoPlan ? show() : html`<${Shown} reading=${description} show=${show} />`)}`;
}

/**
 * Says which of the job's tuples are missing from its totals, if any are.
 * @param {{name: string, job: Job}} props
 */
function LeftOut({ name, job }) {
  const total = deadLettersOf(job);
  const byCode = Object.entries(job.dead_letters ?? {}).map(([code, n]) => `${count(n)} ${code}`).join(", ");
  return (total > 0 || job.duplicates > 0) && html`
    <p class="muted left-out">
      Since it was created:${" "}
      ${total > 0 && html`<a class="failures" href=${href("jobs", name, "dead-letters")}>${plural(total, "dead letter")}</a> (${byCode})`}
      ${total > 0 && job.duplicates > 0 && " and "}
      ${job.duplicates > 0 && `${plural(job.duplicates, "duplicate")} dropped`}
    </p>`;
}

/**
 * Says how much a job that retains forever has stored, since nothing bounds that.
 * @param {{job: Job}} props
 */
const Retained = ({ job: { retained } }) => retained && html`
  <p class="muted retained">
    Retained forever: ${size(retained.batches_bytes)} of batches, and ${size(retained.outputs_bytes)} of outputs and dead letters.
    ${retained.past_limits?.length > 0 && html`
      ${" "}<span class="failures">That is past ${retained.past_limits.join(" and ")}. Nothing is removed, so the database keeps growing.</span>`}
  </p>`;

/**
 * Deletes only the version that was there when the question was asked.
 * Offers to drop the user's own objects in Postgres only once the server has named them.
 * @param {{name: string, id: number}} props
 */
function Delete({ name, id }) {
  const [hasDependents, setHasDependents] = useState(false);
  const [cascade, setCascade] = useState(false);
  const [etag, setETag] = useState("");
  const changed = new Error("The topology has changed meanwhile, so nothing was deleted. Cancel, and look at it again.");
  async function noteVersion() {
    setETag("");
    const stored = await getTopology(name);
    if (stored.job.id !== id) throw changed;
    setETag(stored.etag);
  }
  async function remove() {
    try {
      await deleteTopology(name, etag, cascade);
    } catch (error) {
      if (hasStatus(error, 409)) setHasDependents(true);
      if (hasStatus(error, 412)) throw changed;
      throw error;
    }
    go();
  }
  return html`
    <${Confirm} label="Delete" question="Delete ${name}?" action=${remove} isReady=${etag !== ""} onOpen=${noteVersion} onClose=${() => setCascade(false)}>
      <p>Its states, outputs, dead letters and log are removed for good.</p>
      ${hasDependents && html`<${Checkbox} label="Also drop the objects that depend on it (cascade)" checked=${cascade} onChange=${setCascade} />`}
    <//>`;
}

/** @param {{name: string, job: Job, retry: Children, refresh: () => void}} props */
function Trouble({ name, job: { status, error, rebuild, committed_batch_id }, retry, refresh }) {
  const failed = committed_batch_id + 1;
  const skip = html`
    <${Confirm} label="Skip the batch" question="Skip batch ${failed}?" action=${() => controlJob(name, "skip", { batch_id: failed }).then(refresh)}>
      Its tuples become dead letters and count in no state. The job goes on with the next batch.
    <//>`;
  const lost = rebuild && rebuild.dead_letters > 0 && html`<p>The rebuild has made ${plural(rebuild.dead_letters, "new dead letter")}.</p>`;
  return html`
    ${error && status !== "failed" && html`
      <${Notice} tone="warning"><b>The job is held up at batch ${failed}. Its pushes are safe.</b><p>${error}</p><//>`}
    ${status === "failed" && html`
      <${Notice} tone="bad" actions=${[retry, skip]}><b>The job has stopped at batch ${failed}.</b><p>${error}</p><//>`}
    ${rebuild?.error && html`
      <${Notice} tone="warning"><b>The last rebuild failed, and the old version goes on.</b><p>${rebuild.error}</p>${lost}<//>`}
    ${rebuild?.error === null && html`
      <${Notice} tone="info">
        The new version is being computed, and has reached batch ${count(rebuild.committed_batch_id)} of ${count(committed_batch_id)}.
        ${" "}The old one serves until it is ready.
        ${lost}
      <//>`}`;
}
