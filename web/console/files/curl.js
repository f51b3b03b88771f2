import { pathOf } from "../core/api.js";
import { token, urlOf } from "../core/request.js";
import { formats } from "./format.js";

/**
 * Makes text one word for a POSIX shell.
 * @param {string} text
 */
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * The command that makes a push of a file or of some text. It names the token's variable, not the token.
 * @param {Omit<import("./upload.js").Upload, "file">} upload
 * @param {File | string} data
 */
export function curlLine({ name, source, format, skip }, data) {
  return [
    `curl -H ${quoted(`Content-Type: ${formats[format].type}`)}`,
    ...(token.get() ? [`-H "Authorization: Bearer $TINE_TOKEN"`] : []),
    typeof data === "string" ? `--data-raw ${quoted(data)}` : `--data-binary ${quoted(`@./${data.name}`)}`,
    quoted(urlOf(pathOf(name, "sources", source.name), { wait: true, on_error: skip ? "skip" : null })),
  ].join(" \\\n  ");
}
