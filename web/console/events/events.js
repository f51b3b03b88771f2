import { pathOf, readTuples } from "../core/api.js";
import { batchStamp } from "../core/hooks.js";
import { html } from "../core/html.js";
import { at, Digits } from "../core/json.js";
import { href } from "../core/route.js";
import { chosenOf } from "../ui/chosen.js";
import { Exports } from "../ui/exports.js";
import { Filter, whereInput } from "../ui/filter.js";
import { usePages } from "../ui/pages.js";
import { Card, Empty, Notice } from "../ui/parts.js";
import { Shown } from "../ui/reading.js";
import { Table } from "../ui/table.js";

const limit = 50;

/** @type {import("../ui/filter.js").Input[]} */
const ranges = [
  { param: "from_batch", label: "Batches", example: "first", size: "short" },
  { param: "to_batch", label: "to", example: "last", size: "short" },
  { param: "from_time", label: "Accepted from", example: "2026-03-01" },
  { param: "to_time", label: "before", example: "2026-04-01 12:00" },
];

/** @param {TabProps} props */
export const Events = (props) => chosenOf(props, { tab: "events", noun: "Source", all: props.schema.sources, view: Source });

/** @param {TabProps & {shape: Shape}} props */
function Source({ name, version, job, definition, shape, params }) {
  const path = pathOf(name, "sources", shape.name, "tuples");
  const inputs = [{ ...whereInput(shape.fields), size: /** @type {const} */ ("whole") }, ...ranges];
  const query = Object.fromEntries(inputs.map(({ param }) => [param, params.get(param)]));
  // A search of the log can be long, so it is seldom repeated for batches past its range.
  const reading = usePages(
    { params, limit, read: (page, signal) => readTuples(path, { query: { ...query, ...page }, signal }), rowsOf: ({ items }) => items },
    [JSON.stringify(query), version],
    () => batchStamp(Math.min(job.committed_batch_id, Number(query.to_batch ?? Infinity)), 60),
  );
  const retain = at(definition, "retain") ?? "7d";
  /** @param {TuplePage} page */
  const show = ({ items }) =>
    items.length || !reading.isFirst
      ? html`<${Items} shape=${shape} items=${items} />`
      : html`<${Empty} title=${Object.values(query).some(Boolean) ? "No event matches" : "No events yet"} />`;

  return html`
    <${Filter} inputs=${inputs} params=${params} resets=${{ where: "behind" }} />
    <${Behind} name=${name} params=${params} />
    ${reading.data?.gaps?.map(({ message }) => html`<${Notice} tone="warning"><b>This list may not be complete.</b><p>${message}</p><//>`)}
    <${Card} title="Events" tools=${html`<${Exports} path=${path} options=${{ query }} name=${shape.name} />`}
      note="Oldest first. The log keeps them ${retain === "forever" ? "forever" : `for ${retain}`}.">
      <${Shown} reading=${reading} show=${show} />
      ${reading.pager}
    <//>`;
}

/** @param {{shape: Shape, items: TupleItem[]}} props */
function Items({ shape, items }) {
  const added = ["_batch_id", ...(items.some(({ change }) => change) ? ["_change"] : [])].map((name) => ({ name, type: "" }));
  const rows = items.map(({ batch_id, change, tuple }) => {
    const row = new Map(/** @type {Tuple} */ (tuple)).set("_batch_id", new Digits(String(batch_id)));
    return change ? row.set("_change", change) : row;
  });
  return html`<${Table} label="Events of ${shape.name}" fields=${[...shape.fields, ...added]} rows=${rows} />`;
}

/**
 * Says how the events that a state's row links to can differ from those that it counts.
 * @param {{name: string, params: URLSearchParams}} props
 */
function Behind({ name, params }) {
  const [state, untraced] = [params.get("behind"), params.get("untraced")];
  return state && html`
    <${Notice} tone=${untraced ? "warning" : "info"}>
      <b>The events behind a row of <a href=${href("jobs", name, "states", state)}>${state}</a>.</b>
      ${untraced && html`<p>They are not narrowed by <code>${untraced}</code>, which cannot be traced to this source.</p>`}
      <p>They are as they were pushed, so they include any that were then filtered out, dropped as duplicates, corrected or failed on.</p>
    <//>`;
}
