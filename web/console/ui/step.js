import { at, textOf } from "../core/json.js";
import { sqlOf } from "../core/views.js";

/**
 * @param {Json} value
 * @returns {string}
 */
function summary(value) {
  if (Array.isArray(value)) return value.map(summary).join(", ");
  if (!(value instanceof Map)) return textOf(value);
  return [...value].map(([key, member]) => `${key}: ${summary(member)}`).join(", ");
}

/**
 * Says what the step at a path of the plan does, and which source, stream or view it is part of.
 * @param {Tuple} definition
 * @param {string} path
 */
export function describeStep(definition, path) {
  const [section, owner, part, index] = path.split(/[.[\]]/);
  const whole = at(definition, section, owner);
  if (section === "views") return { owner, kind: "view", detail: sqlOf(definition, owner).replace(/\s+/g, " ").trim() };
  if (section === "sources" && part) return { owner, kind: part, detail: summary(at(whole, part) ?? []) };
  if (section === "sources") return { owner, kind: "source", detail: [...at(whole, "fields").keys()].join(", ") };
  if (!index) {
    const kind = whole.has("merge") ? "merge" : "join";
    return { owner, kind, detail: whole.get(kind).map((/** @type {Json} */ side) => at(side, "from") ?? side).join(", ") };
  }
  /** @type {[string, Json][]} */
  const [[kind, settings]] = at(whole, "steps", index);
  const from = index === "0" ? whole.get("from") : undefined;
  if (!["persistent_aggregate", "partition_persist"].includes(kind)) return { owner, from, kind, detail: summary(settings) };
  return { owner, from, kind, detail: `${at(settings, "state")} ← ${summary(at(settings, "values") ?? [])}` };
}
