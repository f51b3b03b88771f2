// Shows a job's connectors: the sources that read from outside, and the sinks.

import { skipSinkRequest } from "../core/api.js";
import { plural, size } from "../core/format.js";
import { html } from "../core/html.js";
import { Confirm } from "./confirm.js";
import { Card, Notice, Status } from "./parts.js";

/**
 * Says where a source's tuples come from, or what a sink delivers.
 * @param {ConnectorPlan} connector
 */
export const describeConnector = ({ table, topic, scheme, from }) =>
  from ? `posts ${from}` : table ? `table ${table}` : topic ? `topic ${topic}` : `signed by ${scheme}`;

/**
 * Whether a source takes pushes and loads. One that a connector fills takes none.
 * @param {Shape} source
 */
export const takesPushes = ({ connector }) => !connector || connector.kind === "verify";

/** @param {Job} job */
export const troubledConnectors = ({ connectors }) => connectors.filter(({ status }) => status === "retrying" || status === "failed");

/** @param {Connector} connector */
const lagOf = ({ kind, lag }) => (kind === "postgres" ? `${size(lag)} of WAL` : plural(lag, kind === "kafka" ? "record" : "item"));

/** @param {{job: Job, plan: Plan}} props */
export const Connectors = ({ job, plan }) =>
  job.connectors.length > 0 && html`
    <${Card} title="Connectors">
      <div class="scroller" role="region" aria-label="Connectors" tabindex="0">
        <table class="tuples">
          <thead>
            <tr>
              ${["Name", "Status", "Kind", "Data", "Connection"].map((heading) => html`<th scope="col">${heading}</th>`)}
              <th scope="col" class="number">Lag</th>
            </tr>
          </thead>
          <tbody>
            ${job.connectors.map((connector) => {
              // The plan is read after the job, so for a moment after an update it can lack a connector.
              const planned = plan.connectors?.find(({ name, kind }) => name === connector.name && kind === connector.kind);
              return html`
                <tr>
                  <td>${connector.name}</td>
                  <td><${Status} status=${connector.status} /></td>
                  <td>${connector.kind}</td>
                  <td>${planned && describeConnector(planned)}</td>
                  <td>${planned?.connection}</td>
                  <td class="number">${lagOf(connector)}</td>
                </tr>`;
            })}
          </tbody>
        </table>
      </div>
    <//>`;

/**
 * Offers to skip the request that a sink's error names. With its id, a notice that is out of date can skip no other.
 * @param {{name: string, sink: Connector, refresh: () => void}} props
 */
function SkipRequest({ name, sink, refresh }) {
  const id = sink.error?.match(/webhook-id (\w+)/)?.[1];
  return id && html`
    <${Confirm} label="Skip the request" question="Skip the request of ${sink.name}?" subject="${sink.name} ${id}"
      action=${() => skipSinkRequest(name, sink.name, id).then(refresh)}>
      The items of the request <code>${id}</code> are never delivered. The sink goes on with those after them.
    <//>`;
}

/**
 * Gives the cause of each connector's trouble. The tables on one connection fail together, and share a notice.
 * @param {{name: string, job: Job, refresh: () => void}} props
 */
export const ConnectorTrouble = ({ name, job, refresh }) =>
  [...Map.groupBy(troubledConnectors(job), ({ status, error }) => `${status} ${error}`).values()].map((alike) => {
    const [{ status, error }] = alike;
    const [noun, has, is] = alike.length > 1 ? ["connectors", "have", "are"] : ["connector", "has", "is"];
    const skip = alike[0].kind === "webhook" && html`<${SkipRequest} name=${name} sink=${alike[0]} refresh=${refresh} />`;
    return html`
      <${Notice} tone=${status === "failed" ? "bad" : "warning"} actions=${skip}>
        <b>The ${noun} ${alike.map((connector) => connector.name).join(", ")} ${status === "failed" ? `${has} failed` : `${is} retrying`}.</b>
        <p>${error}</p>
      <//>`;
  });

/** @param {{copying?: boolean}} props */
export const Copying = ({ copying }) =>
  copying && html`
    <${Notice} tone="info">
      <b>A table is being copied.</b>
      <p>Until the whole copy is in, these rows are as they were before it, or missing.</p>
    <//>`;
