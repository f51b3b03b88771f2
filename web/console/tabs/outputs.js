import { pathOf } from "../core/api.js";
import { html } from "../core/html.js";
import { Digits } from "../core/json.js";
import { chosenOf } from "../ui/chosen.js";
import { Feed } from "../ui/feed.js";
import { Empty } from "../ui/parts.js";
import { Table } from "../ui/table.js";

/** No field can have this name. */
const batchField = { name: "_batch_id", type: "" };

/** @param {TabProps} props */
export const Outputs = (props) =>
  chosenOf(props, {
    tab: "outputs",
    noun: "Output",
    all: props.schema.outputs,
    ifNone: html`An <code>output</code> step appends the tuples that reach it to a durable feed, and a view's <code>output</code> its changes.`,
    view: Output,
  });

/** @param {TabProps & {shape: Shape}} props */
function Output({ name, job, shape, params }) {
  /** @param {FeedItem[]} items */
  function show(items) {
    const rows = items.map(({ batch_id, tuple }) => new Map(/** @type {Tuple} */ (tuple)).set(batchField.name, new Digits(String(batch_id))));
    // Tuples from before an update may have other fields.
    const names = new Set([...shape.fields.map((field) => field.name), ...rows.flatMap((row) => [...row.keys()])]);
    const fields = [...names].map((one) => shape.fields.find((field) => field.name === one) ?? { ...batchField, name: one });
    return html`<${Table} label="Tuples of ${shape.name}" fields=${fields} rows=${rows} />`;
  }
  const empty = html`<${Empty} title="No tuples yet"><p>They appear here as their batches are committed.</p><//>`;
  return html`<${Feed} title="Tuples" path=${pathOf(name, "outputs", shape.name)} batch=${job.committed_batch_id} ...${{ params, show, empty }} />`;
}
