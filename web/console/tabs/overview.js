import { getCommits } from "../core/api.js";
import { count, duration, roughly } from "../core/format.js";
import { historyOf } from "../core/history.js";
import { useLive } from "../core/hooks.js";
import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Chart } from "../ui/chart.js";
import { Connectors, takesPushes } from "../ui/connectors.js";
import { Card, Notice } from "../ui/parts.js";
import { WholePlan } from "../ui/plan.js";
import { Shown } from "../ui/reading.js";

/** @param {TabProps} props */
export function Overview({ name, version, job, schema, plan, definition }) {
  const reading = useLive((signal) => getCommits(name, signal), [name, version], () => job.committed_batch_id);
  const commits = reading.data ?? [];
  const { times, accepted, committed, lag } = historyOf(name);
  const inOrder = commits.toReversed();
  const counted = commits.filter(({ steps }) => steps?.length);
  const rate = committed.at(-1);
  const note = counted.length > 0 && `Tuples in → out of each step, in the last ${counted.length > 1 ? `${counted.length} commits` : "commit"}`;
  const commitTime = () => html`
    <${Gauge} title="Commit time" figure=${commits.length ? duration(commits[0].seconds) : "–"} note=${job.node && `on ${job.node}`}
      times=${inOrder.map(({ committed_at }) => Date.parse(committed_at) / 1000)}
      lines=${[{ label: "Commit", values: inOrder.map(({ seconds }) => seconds) }]} format=${duration} reach=${0.01} />`;

  return html`
    ${job.accepted_batch_id === 0 && schema.sources.some(takesPushes) && html`
      <${Notice} tone="info" actions=${html`<a class="button" href=${href("jobs", name, "push")}>Push tuples</a>`}>Nothing has been pushed yet.<//>`}
    <div class="columns">
      <${Gauge} title="Throughput" figure=${rate == null ? "–" : roughly(rate)} unit="tuples/s" note="${count(job.committed_tuples)} in all"
        times=${times} lines=${[{ label: "Committed", values: committed }, { label: "Accepted", values: accepted }]} reach=${10} />
      <${Gauge} title="Lag" figure=${count(job.lag)} unit="tuples" note="batch ${count(job.committed_batch_id)} of ${count(job.accepted_batch_id)}"
        times=${times} lines=${[{ label: "Not yet committed", values: lag }]} reach=${10} />
      <${Shown} reading=${reading} show=${commitTime} />
    </div>
    <${Connectors} job=${job} plan=${plan} />
    <${Card} title="Plan" note=${note}><${WholePlan} plan=${plan} definition=${definition} counts=${sumSteps(counted)} /><//>`;
}

/** @param {{title: string, figure: string, unit?: string, note: Children}} props with those of a Chart */
const Gauge = ({ title, figure, unit, note, ...chart }) => html`
  <section class="card gauge">
    <div class="row"><h2>${title}</h2><span class="muted grow">${note}</span></div>
    <p class="figure">${figure} <span class="muted">${unit}</span></p>
    <${Chart} label="${title} over time" height=${120} step=${4} span=${60} ...${chart} />
  </section>`;

/** @param {Commit[]} commits */
function sumSteps(commits) {
  /** @type {Map<string, StepCounts>} */
  const sums = new Map();
  for (const counts of commits.flatMap(({ steps }) => steps ?? [])) {
    const sum = sums.get(counts.step) ?? { in: 0, out: 0, failed: 0 };
    sums.set(counts.step, { step: counts.step, in: sum.in + counts.in, out: sum.out + counts.out, failed: sum.failed + counts.failed });
  }
  return sums;
}
