import { pathOf } from "../core/api.js";
import { html } from "../core/html.js";
import { setParams } from "../core/route.js";
import { Feed } from "../ui/feed.js";
import { Letters } from "../ui/letters.js";
import { Empty, Select } from "../ui/parts.js";

/** @param {TabProps} props */
export function DeadLetters({ name, job, plan, params }) {
  const step = params.get("step");
  const options = [["", "All"], ...plan.stages.flatMap(({ steps }) => steps.map((path) => [path, path]))];
  const tools = html`
    <${Select} label="Step" value=${step ?? ""} options=${options} onChange=${(/** @type {string} */ path) => setParams({ step: path })} />`;
  const empty = html`
    <${Empty} title="No dead letters"><p>A tuple that is invalid or late, or that a step or a view fails on, lands here with its cause.</p><//>`;
  return html`
    <${Feed} title="Dead letters" path=${pathOf(name, "dead-letters")} filter=${{ step }} batch=${job.committed_batch_id}
      ...${{ params, tools, empty, show }} />`;
}

/** @param {FeedItem[]} letters */
const show = (letters) => html`<${Letters} letters=${letters} />`;
