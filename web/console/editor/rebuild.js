import { useState } from "preact/hooks";
import { useLatest } from "../core/hooks.js";
import { html } from "../core/html.js";
import { Dialog, DialogButton } from "../ui/confirm.js";
import { Checkbox, Failure, Loading, Notice, Select } from "../ui/parts.js";
import { ChangeList } from "./changes.js";

/** @import { Options, Query } from "../core/request.js" */

/**
 * @typedef {object} RebuildProps
 * @property {string} [state] The one to rebuild. Without it, the user chooses.
 * @property {(options: Options) => Promise<Update>} rehearse Makes a dry run of the PUT.
 * @property {(query: Query) => Promise<unknown>} start Makes the PUT.
 */

/**
 * A button that says what a rebuild would compute and lose, and then starts it.
 * @param {RebuildProps & {subject: string, disabled?: boolean}} props
 */
export const Rebuild = ({ subject, disabled, ...rebuild }) => html`
  <${DialogButton} label="Rebuild" tone="" subject=${subject} disabled=${disabled}
    show=${(/** @type {() => void} */ onClose) => html`<${RebuildDialog} ...${rebuild} onClose=${onClose} />`} />`;

/**
 * The states and views of the new version.
 * @param {Update} update
 */
const statesOf = ({ added, rebuilt, kept }) =>
  [...new Set([...added, ...rebuilt, ...kept].flatMap(({ path }) => /^(?:states|views)\.([^.]+)/.exec(path)?.[1] ?? []))].sort();

/** @param {RebuildProps & {onClose: () => void}} props */
function RebuildDialog({ state, rehearse, start, onClose }) {
  const [chosen, setChosen] = useState(state ?? "");
  const [allowsFailures, setAllowsFailures] = useState(false);
  const rebuild = chosen ? `states.${chosen}` : true;
  const trial = useLatest((signal) => rehearse({ query: { rebuild, dry_run: true }, signal }), [rebuild]);
  const update = trial.fresh && !trial.error ? trial.data : undefined;
  const states = !state && trial.data ? statesOf(trial.data) : [];
  const isCutShort = update?.dropped.some(({ path }) => path === "retain");
  const verb = !update?.refusal ? "Rebuild" : isCutShort ? "Go on with what is left" : "Drop and rebuild";

  async function action() {
    try {
      await start({ rebuild, discard: update?.refusal || allowsFailures ? true : undefined });
    } catch (error) {
      trial.refresh(); // There may be more to lose by now.
      throw error;
    }
  }
  return html`
    <${Dialog} question=${state ? `Rebuild ${state}?` : "Rebuild from the log?"} verb=${verb} tone=${update?.dropped.length ? "danger" : ""}
      isReady=${update?.action === "rebuild"} action=${action} onClose=${onClose}>
      <p class="muted">
        ${chosen ? `${chosen} and what depends on it are` : "All states are"} counted again from the retained log. The present rows serve meanwhile.
      </p>
      ${(states.length > 1 || (!state && chosen)) && html`
        <${Select} label="For" value=${chosen} options=${[["", "All states"], ...states.map((name) => [name, name])]} onChange=${setChosen} />`}
      ${trial.fresh ? html`<${Failure} error=${trial.error} />` : html`<${Loading} isSlow=${trial.isSlow} />`}
      ${update?.action === "none" && html`<${Notice} tone="info">This rebuild is under way already.<//>`}
      ${update?.action === "rebuild" && html`
        <${ChangeList} update=${update} />
        ${update.refusal
          ? html`
            <${Notice} tone="warning">
              <b>What is dropped cannot be brought back.</b>
              <p>The rebuild counts only what is left. A tuple that fails in it becomes a dead letter.</p>
            <//>`
          : html`<${Checkbox} label="Go on even if tuples fail that had not failed before" checked=${allowsFailures} onChange=${setAllowsFailures} />`}`}
    <//>`;
}
