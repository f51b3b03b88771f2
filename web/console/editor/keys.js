/**
 * Replaces the selection in a way that the browser can undo, which no newer interface offers.
 * @param {string} text
 */
const type = (text) => document.execCommand("insertText", false, text);

/** @param {HTMLTextAreaElement} area */
const lineStart = ({ value, selectionStart }) => value.slice(0, selectionStart).lastIndexOf("\n") + 1;

/**
 * Indents the selected lines by two spaces, or takes two away.
 * @param {HTMLTextAreaElement} area @param {boolean} back
 */
export function indent(area, back) {
  const { value, selectionStart, selectionEnd } = area;
  const isCaret = selectionStart === selectionEnd;
  if (isCaret && !back) return type("  ");
  const start = lineStart(area);
  const end = `${value}\n`.indexOf("\n", isCaret ? selectionEnd : selectionEnd - 1);
  const lines = value.slice(start, end);
  const moved = back ? lines.replace(/^ {1,2}/gm, "") : lines.replace(/^(?=.)/gm, "  ");
  if (moved === lines) return;
  area.setSelectionRange(start, end);
  type(moved);
  const caret = Math.max(start, selectionStart + moved.length - lines.length);
  area.setSelectionRange(isCaret ? caret : start, isCaret ? caret : start + moved.length);
}

/**
 * Starts a line with the indent of this one, or under its key if it ends in a colon or opens a block of text, as `sql: |` does.
 * @param {HTMLTextAreaElement} area
 */
export function breakLine(area) {
  const line = area.value.slice(lineStart(area), area.selectionStart);
  const width = /:(\s+[|>][-+]?)?\s*$/.test(line) ? line.search(/[^ -]/) + 2 : line.search(/[^ ]|$/);
  type(`\n${" ".repeat(width)}`);
}

/**
 * Puts the caret at a fault.
 * @param {HTMLTextAreaElement} area @param {Fault} fault
 */
export function goTo(area, { line = 1, column = 1 }) {
  const lines = area.value.split("\n");
  const offset = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n").length;
  area.focus({ preventScroll: true });
  area.setSelectionRange(offset, offset);
}
