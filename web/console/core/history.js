// The server has running totals. Their course over time is what this page has seen of them.

/** @typedef {{id: number, time: number, accepted: number, committed: number, lag: number}} Sample */

const keptSeconds = 600;
/** A rate is taken over this long, since a busy job commits in bursts. */
const smoothingSeconds = 5;

/** @type {Map<string, Sample[]>} */
let samples = new Map();

/** @param {Listed[]} jobs */
export function record(jobs) {
  const time = Date.now() / 1000;
  samples = new Map(
    jobs.map(({ name, job }) => {
      // A total falls if the database is restored.
      const earlier = (samples.get(name) ?? []).filter((sample) => sample.id === job.id && sample.time > time - keptSeconds && sample.accepted <= job.accepted_tuples);
      return [name, [...earlier, { id: job.id, time, accepted: job.accepted_tuples, committed: job.committed_tuples, lag: job.lag }]];
    }),
  );
}

/** @param {string} name */
export const forget = (name) => samples.delete(name);

/**
 * A job's lag, and the tuples that it accepted and committed in a second.
 * @param {string} name
 */
export function historyOf(name) {
  const all = samples.get(name) ?? [];
  /** @param {"accepted" | "committed"} total */
  const rate = (total) =>
    all.map((sample, i) => {
      const before = all[Math.max(0, i - smoothingSeconds)];
      return i ? (sample[total] - before[total]) / (sample.time - before.time) : null;
    });
  return { times: all.map(({ time }) => time), lag: all.map(({ lag }) => lag), accepted: rate("accepted"), committed: rate("committed") };
}
