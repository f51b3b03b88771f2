/**
 * Makes one press of a double click, and of an Enter that is held down. A local server can answer before the second
 * click, which would then repeat the write, or hit the button that has taken the first one's place, as Resume does Pause's.
 * A button that is meant to be pressed again and again has the attribute data-repeats.
 */
export function ignoreRepeats() {
  /** @param {Event} event @param {string} selector of the elements that take it only once */
  function ignore(event, selector) {
    if (!(event.target instanceof Element && event.target.closest(selector))) return;
    event.preventDefault();
    event.stopPropagation();
  }
  const button = "button:not([data-repeats])";
  addEventListener("click", (event) => event.detail > 1 && ignore(event, button), { capture: true });
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") ignore(event, event.ctrlKey || event.metaKey ? "*" : `${button}, input`);
  }, { capture: true });
}
