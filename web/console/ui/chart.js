import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { roughly, utc } from "../core/format.js";
import { useWidth } from "../core/hooks.js";
import { html } from "../core/html.js";
import { withGaps } from "../core/series.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {(number | null)[]} values
 * @property {string[]} [exact] What the legend shows, in place of the formatted values.
 *
 * @typedef {object} ChartProps
 * @property {string} label
 * @property {number[]} times In seconds since the epoch, rising.
 * @property {number} step The seconds between neighbouring times. No line joins those that are further apart.
 * @property {Line[]} lines
 * @property {number} height
 * @property {(n: number) => string} [format]
 * @property {number} [span] The fewest seconds to show, up to the last time.
 * @property {number} [reach] The least value that the axis goes up to.
 */

const darkMode = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} name @param {string} alpha in hexadecimal */
const colour = (name, alpha = "") => () => getComputedStyle(document.body).getPropertyValue(name) + alpha;

/** @type {uPlot.Axis.Values} */
const timeLabels = (_plot, ticks, _axis, _space, step) =>
  ticks.map((tick) => {
    const [date, time] = utc(tick).split(" ");
    if (step < 60) return time;
    return step >= 86400 || time === "00:00:00" ? date : time.slice(0, 5);
  });

/**
 * Lines over time, which is UTC as in the states. The legend has the values under the pointer, or else the last ones.
 * @param {ChartProps} props
 */
export function Chart(props) {
  const { ref, width } = useWidth();
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const drawn = drawnOf(props);
  const latest = useRef(drawn);
  latest.current = drawn;
  /** @type {uPlot.AlignedData} */
  const data = [drawn.times, ...drawn.lines.map(({ values }) => values)];

  const isMeasured = width > 0;
  useEffect(() => {
    if (!isMeasured || !ref.current) return;
    const made = new uPlot(optionsOf(latest, width), data, ref.current);
    const redraw = () => made.redraw();
    plot.current = made;
    darkMode.addEventListener("change", redraw);
    document.fonts.ready.then(redraw);
    return () => {
      darkMode.removeEventListener("change", redraw);
      made.destroy();
      plot.current = null;
    };
  }, [isMeasured]);
  // A chart made anew for each width would be blank while the window is resized.
  useEffect(() => plot.current?.setSize({ width, height: props.height }), [width]);
  useEffect(() => plot.current?.setData(data), [props.times]);
  return html`<div class="chart" ref=${ref} role="img" aria-label=${props.label} style=${{ minHeight: `${props.height + 40}px` }} />`;
}

/** @param {ChartProps} props @returns {ChartProps} */
function drawnOf(props) {
  const { times, indexes } = withGaps(props.times, props.step);
  const lines = props.lines.map(({ label, values, exact }) => ({
    label,
    values: indexes.map((index) => (index === undefined ? null : values[index])),
    exact: exact && indexes.map((index) => (index === undefined ? "" : exact[index])),
  }));
  return { ...props, times, lines };
}

/**
 * The times that the axis goes from and to. uPlot would give a single time a thousand days.
 * @param {ChartProps} props
 * @returns {uPlot.Range.MinMax}
 */
function timeRange({ times, step, span = 0 }) {
  if (!times.length) return [null, null];
  const [first, last] = [times[0], times[times.length - 1]];
  return span || last > first ? [Math.min(first, last - span), last] : [first - 2 * step, last + 2 * step];
}

/** The places of the values that have no neighbour, and so are on no line. @param {(number | null)[]} values */
const loneValues = (values) => values.flatMap((value, i) => (value !== null && values[i - 1] == null && values[i + 1] == null ? [i] : []));

/**
 * @param {{current: ChartProps}} latest
 * @param {number} width
 * @returns {uPlot.Options}
 */
function optionsOf(latest, width) {
  const { height, lines, format = roughly, reach = 0 } = latest.current;
  const axis = { stroke: colour("--muted"), font: "11px Inter, sans-serif", ticks: { show: false } };
  return {
    width,
    height,
    padding: [8, 40, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: () => timeRange(latest.current) },
      y: { range: (_plot, least, most) => uPlot.rangeNum(Math.min(0, least), Math.max(reach, most), 0.1, true) },
    },
    axes: [
      { ...axis, size: 26, space: 90, grid: { show: false }, values: timeLabels },
      { ...axis, size: 54, grid: { stroke: colour("--line"), width: 1 }, values: (_plot, ticks) => ticks.map(format) },
    ],
    series: [
      { label: "UTC", value: (_plot, time) => (time == null ? "" : utc(time)) },
      ...lines.map(({ label }, i) => ({
        label,
        width: i ? 1.25 : 1.75,
        dash: i ? [4, 3] : undefined,
        stroke: colour(i ? "--faint" : "--accent"),
        fill: i ? undefined : colour("--accent", "1a"),
        points: { show: false, fill: colour(i ? "--faint" : "--accent"), filter: () => loneValues(latest.current.lines[i].values) },
        /** @type {Exclude<uPlot.Series.Value, string>} */
        value: (_plot, _value, _series, index) => {
          const { values, exact } = latest.current.lines[i];
          const value = values.at(index ?? -1);
          return value == null ? "–" : (exact?.at(index ?? -1) ?? format(value));
        },
      })),
    ],
  };
}

/** @param {{values: (number | null)[]}} props */
export function Sparkline({ values }) {
  const shown = values.filter((value) => value !== null).slice(-60);
  const top = Math.max(1, ...shown);
  const points = shown.map((value, i) => `${(i * 120) / Math.max(1, shown.length - 1)},${22 - (20 * value) / top}`);
  return html`
    <svg class="sparkline ${shown.some(Boolean) ? "" : "idle"}" viewBox="0 0 120 24" aria-hidden="true"><polyline points=${points.join(" ")} /></svg>`;
}
