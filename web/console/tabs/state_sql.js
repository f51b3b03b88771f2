import { html } from "../core/html.js";
import { sqlEquals, sqlName } from "../core/sql.js";

/**
 * Shows how to read a state in Postgres: one row by its key and, given a batch, the state's past.
 * @param {{name: string, shape: StateShape, row?: Tuple, batch?: number}} props
 */
export function StateSQL({ name, shape, row, batch }) {
  // Postgres reserves words that tine does not, such as user, so every field's name is quoted.
  const conditions = row ? shape.key.map((field) => sqlEquals(`"${field.name.replaceAll('"', '""')}"`, field, row.get(field.name) ?? null)) : [];
  /** @param {string} relation */
  const select = (relation) => `select * from ${sqlName(`tine_${name}`)}.${relation}${conditions.length ? ` where ${conditions.join(" and ")}` : ""};`;
  return html`
    <details class="card in-postgres">
      <summary>Read it in Postgres</summary>
      <pre class="command">${conditions.length > 0 && "-- A condition on the key's leading fields uses an index.\n"}${select(sqlName(shape.name))}</pre>
      ${batch !== undefined && html`
        <pre class="command">${"-- As that batch left it, while the history reaches it.\n"}${select(`${sqlName(`${shape.name}_as_of`)}(${batch})`)}</pre>`}
    </details>`;
}
