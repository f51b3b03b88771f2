import { html } from "../core/html.js";
import { href } from "../core/route.js";
import { Empty } from "./parts.js";

/**
 * Shows the state, output, query or source that the URL names, or else the first, under links to them all.
 * @template {{name: string}} T
 * @param {TabProps} props
 * @param {{tab: string, noun: string, all: T[], ifNone?: Children, view: (props: TabProps & {shape: T}) => Children}} kind
 */
export function chosenOf(props, { tab, noun, all, ifNone, view }) {
  if (!all.length) return html`<div class="card"><${Empty} title="This topology has no ${tab}"><p>${ifNone}</p><//></div>`;
  const chosen = props.item ?? all[0].name;
  const shape = all.find(({ name }) => name === chosen);
  return html`
    <nav class="row" aria-label=${noun}>
      <span class="muted lead">${noun}</span>
      <div class="switcher">
        ${all.map(({ name }) => html`<a href=${href("jobs", props.name, tab, name)} aria-current=${name === chosen && "page"}>${name}</a>`)}
      </div>
    </nav>
    ${shape
      ? html`<${view} key=${chosen} ...${props} shape=${shape} />`
      : html`<div class="card"><${Empty} title="There is no ${noun.toLowerCase()} named ${chosen}" /></div>`}`;
}
