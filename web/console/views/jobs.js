import { denial } from "../core/access.js";
import { count, deadLettersOf, plural, roughly } from "../core/format.js";
import { historyOf } from "../core/history.js";
import { useAction } from "../core/hooks.js";
import { html } from "../core/html.js";
import { go, href } from "../core/route.js";
import { startExample } from "../example/example.js";
import { GuardedButton } from "../ui/access.js";
import { Sparkline } from "../ui/chart.js";
import { troubledConnectors } from "../ui/connectors.js";
import { Drop, handover } from "../ui/drop.js";
import { Failure, Status } from "../ui/parts.js";

/** @param {{jobs: Listed[]}} props */
export function JobList({ jobs }) {
  const { busy, error, run } = useAction();
  const example = html`
    <${GuardedButton} needs="server" class=${jobs.length ? "" : "primary"} disabled=${busy} onClick=${() => run(startExample)}>Start the example<//>`;
  if (!jobs.length) return html`<${Failure} error=${error} /><${Welcome} example=${example} />`;
  return html`
    <header class="row">
      <h1 class="grow">Jobs</h1>
      ${example}
      ${denial("admin")
        ? html`<${GuardedButton} needs="admin" class="primary">New topology<//>`
        : html`<a class="button primary" href=${href("new")}>New topology</a>`}
    </header>
    <${Failure} error=${error} />
    <div class="card scroller">
      <table class="jobs">
        <thead>
          <tr>
            <th>Name</th><th>Status</th><th class="number">Tuples/s</th><th class="wide"><span class="unseen">Trend</span></th>
            <th class="number">Lag</th><th class="number wide">Tuples committed</th>
            <th class="number wide">Dead letters</th><th class="number wide">Version</th>
          </tr>
        </thead>
        <tbody>${jobs.map((listed) => html`<${JobRow} key=${listed.name} ...${listed} />`)}</tbody>
      </table>
    </div>`;
}

/** @param {Listed} props */
function JobRow({ name, version, job }) {
  const { committed } = historyOf(name);
  const rate = committed.at(-1);
  const troubled = troubledConnectors(job).length;
  return html`
    <tr>
      <th scope="row"><a href=${href("jobs", name)}>${name}</a></th>
      <td><${Status} status=${job.status} />${troubled > 0 && html` <span class="tag warning">${plural(troubled, "connector")} failing</span>`}</td>
      <td class="number">${rate == null ? "–" : roughly(rate)}</td>
      <td class="wide"><${Sparkline} values=${committed} /></td>
      <td class="number">${count(job.lag)}</td>
      <td class="number wide">${count(job.committed_tuples)}</td>
      <td class="number wide ${deadLettersOf(job) ? "failures" : "muted"}">${count(deadLettersOf(job))}</td>
      <td class="number wide muted">${version}</td>
    </tr>`;
}

/** @param {File} file */
function draftFrom(file) {
  handover.give({ file });
  go("new");
}

/** @param {{example: Children}} props */
const Welcome = ({ example }) => html`
  <div class="welcome">
    <img src="console/icon.svg" alt="" />
    <h1>Turn events into exact, live totals</h1>
    <p class="muted">A topology says what to count. Push tuples to it, and read the totals here, by HTTP or by SQL.</p>
    <div class="columns">
      <section class="card padded stack">
        <h2>See it run</h2>
        <p class="muted grow">Start a job that meters the use of an API, with made-up requests that this page pushes to it.</p>
        <div>${example}</div>
      </section>
      <section class="card padded stack">
        <h2>Count your own data</h2>
        <${Drop} onFile=${draftFrom}><b>Drop a file, or choose one</b><span>JSON, NDJSON, CSV or text. You get a topology to edit.</span><//>
        <a href=${href("new")}>Or write a topology yourself</a>
      </section>
    </div>
  </div>`;
