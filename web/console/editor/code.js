import { useMemo, useRef } from "preact/hooks";
import { html } from "../core/html.js";
import { withText } from "../ui/parts.js";
import { highlight } from "./highlight.js";
import { breakLine, goTo, indent } from "./keys.js";
import { findSQL } from "./sql_lines.js";

/** @typedef {Fault & {tone: "bad" | "warning"}} Mark */

/**
 * A text area that lies, transparent, over a numbered and coloured copy of its text. Both wrap alike.
 * @param {{text: string, marks: Mark[], onText?: (text: string) => void, onSubmit?: () => void}} props Without onText it is only for reading.
 */
export function Code({ text, marks, onText, onSubmit }) {
  const area = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  // Tab moves on, as everywhere, until the user has clicked or typed here, and again after Escape.
  const tabIndents = useRef(false);
  const byLine = Map.groupBy(marks, ({ line }) => line);
  const lines = text.split(/\r\n?|\n/);
  const sqlStarts = findSQL(lines);

  /** @param {EventOn<HTMLTextAreaElement, KeyboardEvent>} event */
  function onKeyDown(event) {
    if (!onText || event.isComposing || event.key === "Shift") return;
    if (event.key !== "Tab") tabIndents.current = event.key !== "Escape";
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onSubmit?.();
    else if (event.key === "Enter") breakLine(event.currentTarget);
    else if (event.key === "Tab" && tabIndents.current) indent(event.currentTarget, event.shiftKey);
    else return;
    event.preventDefault();
  }

  /** @param {Mark} mark */
  function visit(mark) {
    if (!area.current || !mark.line) return;
    goTo(area.current, mark);
    area.current.previousElementSibling?.children[mark.line - 1]?.scrollIntoView({ block: "center" });
  }

  return html`
    <div class="source">
      <div class="sheet">
        <div class="lines" aria-hidden="true">
          ${lines.map((line, i) => {
            const here = byLine.get(i + 1) ?? [];
            return html`<${Line} text=${line} sqlFrom=${sqlStarts[i]} tone=${here[0]?.tone} columns=${here.map(({ column }) => column).join()} />`;
          })}
        </div>
        <textarea ref=${area} value=${text} aria-label="Topology" aria-describedby="keys" aria-invalid=${marks.some(({ tone }) => tone === "bad")}
          spellcheck=${false} autocapitalize="off" autocomplete="off" readOnly=${!onText} onInput=${onText && withText(onText)} onKeyDown=${onKeyDown}
          onPointerDown=${() => (tabIndents.current = true)} onBlur=${() => (tabIndents.current = false)} />
      </div>
    </div>
    <ul class="marks" aria-live="polite">
      ${marks.map((mark) => html`
        <li class=${mark.tone}>
          <button onClick=${() => visit(mark)}>${mark.line && html`<b>Line ${mark.line}</b>`}<span>${mark.message}</span></button>
        </li>`)}
    </ul>
    ${onText && html`
      <footer id="keys" class="muted">
        <span><kbd>Tab</kbd> indents</span><span><kbd>Esc</kbd> <kbd>Tab</kbd> leaves</span><span><kbd>Ctrl</kbd> <kbd>Enter</kbd> applies</span>
      </footer>`}`;
}

/** @param {{text: string, sqlFrom: number, columns: string, tone?: string}} props */
const Line = (props) => useMemo(() => html`<div class=${props.tone}>${highlight(props)}</div>`, Object.values(props));
