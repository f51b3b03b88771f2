import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Empty, Switcher } from "./parts.js";

/**
 * Shows the state, output, query or source that the URL names, or else the first, under links to them all.
 * @template {{name: string}} T
 * @param {TabProps} props
 * @param {{tab: string, label: string, all: T[], ifNone?: Children, view: (props: TabProps & {shape: T}) => Children}} kind
 */
export function chosenOf(props, { tab, label, all, ifNone, view }) {
  if (!all.length) return html`<div class="card"><${Empty} title="This topology has no ${label.toLowerCase()}"><p>${ifNone}</p><//></div>`;
  const chosen = props.item ?? all[0].name;
  const shape = all.find(({ name }) => name === chosen);
  const hrefOf = (/** @type {string} */ item) => href("jobs", props.name, tab, item);
  return html`
    <${Switcher} label=${label} names=${all.map(({ name }) => name)} chosen=${chosen} hrefOf=${hrefOf} />
    ${shape ? html`<${view} key=${chosen} ...${props} shape=${shape} />` : html`<div class="card"><${Empty} title="${chosen} is not among them" /></div>`}`;
}
