// Writes a time in a field's `format`, since such a field takes no other spelling.

/** The places after the seconds' point that each count has. @type {Record<string, number>} */
const unixPlaces = { unix: 0, unix_ms: 3, unix_us: 6, unix_ns: 9 };

/** @type {Record<string, string>} */
const shorthands = { F: "%Y-%m-%d", T: "%H:%M:%S", R: "%H:%M", D: "%m/%d/%y" };

/**
 * @param {string} text a timestamp or a date, as the server prints it
 * @param {string} format
 * @param {string} zone the one that the field assumes where a value gives none
 */
export function writeTime(text, format, zone = "UTC") {
  const [, fraction = ""] = /\.(\d+)/.exec(text) ?? [];
  const instant = new Date(text.replace(/\.\d+/, ""));
  if (Object.hasOwn(unixPlaces, format)) return writeCount(instant, fraction, unixPlaces[format]);
  const pattern = format.replace(/%(.)/g, (directive, letter) => shorthands[letter] ?? directive);
  const hasZone = /%[zZ]/.test(pattern.replaceAll("%%", ""));
  const values = directivesOf(hasZone ? instant : wallClock(instant, zone), fraction);
  return pattern.replace(/%(.)/g, (directive, letter) => values[letter] ?? directive);
}

/** @param {Date} instant whole seconds @param {string} fraction the digits after them @param {number} places */
function writeCount(instant, fraction, places) {
  const nanoseconds = BigInt(instant.getTime()) * 1_000_000n + BigInt(fraction.padEnd(9, "0"));
  const digits = String(nanoseconds < 0 ? -nanoseconds : nanoseconds).padStart(10, "0");
  const point = digits.length - 9 + places;
  const count = `${BigInt(digits.slice(0, point))}.${digits.slice(point)}`.replace(/\.?0*$/, "");
  return nanoseconds < 0 ? `-${count}` : count;
}

/**
 * Returns the time that reads in UTC as this one does in a zone.
 * @param {Date} instant @param {string} timeZone
 */
function wallClock(instant, timeZone) {
  const named = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(instant);
  const [, sign = "+", hours = 0, minutes = 0, seconds = 0] = /GMT([-+])(\d+):(\d+)(?::(\d+))?/.exec(named) ?? [];
  return new Date(instant.getTime() + Number(`${sign}1000`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)));
}

/** @param {Date} time @param {string} fraction @returns {Record<string, string>} */
function directivesOf(time, fraction) {
  const [Y, m, d, H, M, S] = time.toISOString().split(/\D/);
  const named = (/** @type {Intl.DateTimeFormatOptions} */ options) => time.toLocaleString("en-US", { ...options, timeZone: "UTC" });
  const dayOfYear = Math.floor((time.getTime() - Date.parse(`${Y}-01-01`)) / 86400e3) + 1;
  return {
    Y, m, d, H, M, S, y: Y.slice(2), e: String(Number(d)), j: String(dayOfYear).padStart(3, "0"), f: fraction || "0",
    I: String(Number(H) % 12 || 12).padStart(2, "0"), p: Number(H) < 12 ? "AM" : "PM", z: "+0000", Z: "UTC", "%": "%",
    b: named({ month: "short" }), B: named({ month: "long" }), a: named({ weekday: "short" }), A: named({ weekday: "long" }),
  };
}
