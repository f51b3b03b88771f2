import { useState } from "preact/hooks";
import { pathOf, retryDeadLetters } from "../core/api.js";
import { count, plural } from "../core/format.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
import { Confirm } from "../ui/confirm.js";
import { Feed } from "../ui/feed.js";
import { Letters } from "../ui/letters.js";
import { Empty, Notice, Select } from "../ui/parts.js";

/** @import { Query } from "../core/request.js" */

/** @param {TabProps} props */
export function DeadLetters({ name, job, plan, params }) {
  const [retry, setRetry] = useState(/** @type {RetryReceipt | null} */ (null));
  const filter = { step: params.get("step"), code: params.get("code") };
  /** @param {string} label @param {"step" | "code"} param @param {string[]} values */
  const choice = (label, param, values) => html`
    <${Select} label=${label} value=${filter[param] ?? ""} options=${[["", "All"], ...withChosen(values, filter[param]).map((value) => [value, value])]}
      onChange=${(/** @type {string} */ value) => setParams({ [param]: value })} />`;
  const codes = Object.keys(job.dead_letters ?? {});
  const tools = [
    choice("Step", "step", plan.stages.flatMap(({ steps }) => steps)),
    choice("Code", "code", codes),
    codes.length > 0 && html`<${Retry} name=${name} filter=${filter} batch=${job.committed_batch_id} onDone=${setRetry} />`,
  ];
  const empty = html`
    <${Empty} title=${filter.step || filter.code ? "No dead letters match" : "No dead letters"}><p>A tuple that is invalid or late, or that a step or a view fails on, lands here with its cause.</p><//>`;
  // The feed's key makes it read the letters again after a retry, which has marked some.
  return html`
    ${retry && html`<${Outcome} receipt=${retry} />`}
    <${Feed} key=${retry} title="Dead letters" path=${pathOf(name, "dead-letters")} batch=${job.committed_batch_id} ...${{ filter, params, tools, empty, show }} />`;
}

/** A link may name a step that an update has since removed. @param {string[]} values @param {string | null} chosen */
const withChosen = (values, chosen) => (chosen && !values.includes(chosen) ? [...values, chosen] : values);

/** @param {FeedItem[]} letters */
const show = (letters) => html`<${Letters} letters=${letters} />`;

/**
 * Says what a retry would do, and then retries just those letters: not any that have come meanwhile.
 * @param {{name: string, filter: Query, batch: number, onDone: (receipt: RetryReceipt) => void}} props
 */
function Retry({ name, filter, batch, onDone }) {
  const [trial, setTrial] = useState(/** @type {{chosen: Query, receipt: RetryReceipt} | null} */ (null));
  async function tryOut() {
    const chosen = { ...filter, to_batch: batch };
    setTrial(null);
    setTrial({ chosen, receipt: await retryDeadLetters(name, { ...chosen, dry_run: true }) });
  }
  const retry = async () => onDone(await retryDeadLetters(name, { ...trial?.chosen, wait: true, timeout: "5s" }));
  return html`
    <${Confirm} label="Retry" question="Run these dead letters again?" onOpen=${tryOut} action=${retry} isReady=${Boolean(trial?.receipt.retried)}>
      <p>Mend the topology or its lookup table first. Each runs once, in the stream in which it failed.</p>
      ${trial && html`<p><b>${plural(trial.receipt.retried, "letter")} will be retried.</b></p><${Others} receipt=${trial.receipt} />`}
    <//>`;
}

/** @param {{receipt: RetryReceipt}} props */
function Outcome({ receipt }) {
  const { retried, dead_letters: failed } = receipt;
  return html`
    <${Notice} tone=${failed === undefined ? "info" : failed ? "warning" : "good"}>
      <b>Retried ${plural(retried, "letter")}.</b>
      ${failed === undefined && retried > 0 && html`<p>They are safe in the log, and wait to be processed.</p>`}
      ${Boolean(failed) && html`<p>They made ${plural(failed ?? 0, "new dead letter")}.</p>`}
      <${Others} receipt=${receipt} />
    <//>`;
}

/** @param {{receipt: RetryReceipt}} props */
const Others = ({ receipt: { already_retried, reasons } }) => html`
  ${already_retried > 0 && html`<p>Retried before, and left out: ${count(already_retried)}.</p>`}
  ${reasons.map((one) => html`<p>${plural(one.count, "letter")} of <code>${one.step}</code> cannot be retried: ${one.reason}</p>`)}`;
