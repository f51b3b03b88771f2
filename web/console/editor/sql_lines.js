// Finds the SQL in a topology's text. It goes by indents alone, since a text that is being typed is seldom valid YAML.

const entry = /^\s*["']?([\w-]+)["']?:(?:\s+|$)/;

/**
 * Returns for each line the offset at which a view's SQL starts in it, or Infinity if it has none.
 * @param {string[]} lines
 */
export function findSQL(lines) {
  let inViews = false;
  // The indent of the views' names, and that of the key whose value is the SQL that is being read.
  let [nameIndent, keyIndent] = [Infinity, Infinity];
  return lines.map((line) => {
    const indent = line.search(/\S/);
    if (indent > keyIndent) return 0;
    if (indent < 0 || line[indent] === "#") return Infinity;
    keyIndent = Infinity;
    const [head, key] = entry.exec(line) ?? [];
    if (indent === 0) [inViews, nameIndent] = [key === "views", Infinity];
    if (!inViews || indent === 0) return Infinity;
    if (!head) {
      // SQL may also start on the line under its key, with no | before it.
      if (!/^\s*\(*(select|with|values)\b/i.test(line)) return Infinity;
      keyIndent = indent - 1;
      return 0;
    }

    nameIndent = Math.min(nameIndent, indent);
    const value = line.slice(head.length);
    if (value.startsWith("{")) return endOf(/\bsql:\s+["']?/, line);
    const isSQL = indent === nameIndent ? /^[^#]/.test(value) : key === "sql";
    if (!isSQL) return Infinity;
    keyIndent = indent;
    return /^[|>]/.test(value) ? Infinity : head.length + Number(/^["']/.test(value));
  });
}

/** @param {RegExp} pattern @param {string} line */
function endOf(pattern, line) {
  const match = pattern.exec(line);
  return match ? match.index + match[0].length : Infinity;
}
