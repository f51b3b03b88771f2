const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const roughly = (n) => compact.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} seconds */
export const duration = (seconds) => (seconds < 1 ? `${roughly(seconds * 1000)} ms` : `${roughly(seconds)} s`);

/** @param {number} seconds since the epoch */
export const utc = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ").slice(0, 19);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * JSON has no order, and the API's order_by cannot name a field with a comma.
 * @param {Field} field
 */
export const isSortable = ({ name, type }) => !type.startsWith("json") && !name.includes(",");

/** @param {Field} field */
export const isNumeric = (field) => ["int", "float", "decimal"].includes(field.type);

/** @param {Job} job */
export const deadLettersOf = (job) => Object.values(job.dead_letters ?? {}).reduce((sum, n) => sum + n, 0);
