import { html } from "../core/html.js";

/**
 * Lists a view's operators, each after those that it reads, with what it stores.
 * @param {{view: ViewPlan}} props
 */
export const ViewOperators = ({ view: { name, operators } }) => html`
  <section class="operators">
    <h3>View ${name}</h3>
    <div class="scroller" role="region" aria-label="Operators of ${name}" tabindex="0">
      <table class="tuples">
        <thead><tr>${["", "Operator", "Reads", "Stores"].map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
        <tbody>
          ${operators.map(({ does, inputs = [], stores, grows }, position) => html`
            <tr>
              <td class="faint">${position}</td>
              <td><code>${does}</code></td>
              <td class="faint">${inputs.join(", ")}</td>
              <td>${stores ?? html`<span class="faint">nothing</span>`}${grows && html` <span class="tag warning">grows without end</span>`}</td>
            </tr>`)}
        </tbody>
      </table>
    </div>
  </section>`;
