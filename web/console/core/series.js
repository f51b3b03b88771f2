// A state has no row for a time at which nothing happened. A line across such a time would show values that are not there.

const [minute, hour, day] = [60, 3600, 86400];
/** @type {[RegExp, number][]} */
const units = [
  [/^s/, 1], [/^(m$|min)/, minute], [/^h/, hour], [/^d(ays?)?$/, day], [/^w/, 7 * day], [/^mo/, 31 * day], [/^q/, 92 * day], [/^y/, 366 * day],
];

/** Days and months differ in length, so times are neighbours if they are up to this many steps apart. */
const leeway = 1.5;

/**
 * Finds how many seconds a row stands for. If that is in doubt it errs on the short side, which leaves points unjoined.
 * @param {number[]} times rising, in seconds
 * @param {string} [declared] what the topology says, such as `hour`, `5m` or `2 weeks`
 */
export function stepOf(times, declared = "") {
  const [, number, word = ""] = /^(\d*)\s*([a-z]+)$/.exec(declared.toLowerCase()) ?? [];
  const unit = units.find(([pattern]) => pattern.test(word));
  if (unit) return Number(number || 1) * unit[1];
  const [least, second] = times.slice(1).map((time, i) => time - times[i]).toSorted((a, b) => a - b);
  if (least > 0 && second < leeway * least) return least;
  return [day, hour, minute].find((length) => times.every((time) => time % length === 0)) ?? 1;
}

/**
 * Puts a time with no value after each that has no neighbour on its right. `indexes` has each time's place among the given ones.
 * @param {number[]} times rising @param {number} step
 */
export function withGaps(times, step) {
  /** @type {{time: number, index?: number}[]} */
  const all = times.flatMap((time, index) => (times[index + 1] - time > leeway * step ? [{ time, index }, { time: time + step }] : [{ time, index }]));
  return { times: all.map(({ time }) => time), indexes: all.map(({ index }) => index) };
}
