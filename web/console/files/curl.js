import { token, urlOf } from "../core/request.js";
import { requestOf } from "./uploads.js";

/**
 * Makes text one word for a POSIX shell.
 * @param {string} text
 */
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * The command that sends a file or some text. It names the token's variable, not the token.
 * @param {import("./uploads.js").Order} order
 */
export function curlLine(order) {
  const { path, query, contentType } = requestOf(order);
  const { data } = order;
  return [
    `curl -H ${quoted(`Content-Type: ${contentType}`)}`,
    ...(token.get() ? [`-H "Authorization: Bearer $TINE_TOKEN"`] : []),
    // Unlike --data-binary, -T does not hold the file in memory. It would expand brackets in the name, but for -g.
    typeof data === "string" ? `--data-raw ${quoted(data)}` : `-X POST -g -T ${quoted(`./${data.name}`)}`,
    quoted(urlOf(path, query)),
  ].join(" \\\n  ");
}
