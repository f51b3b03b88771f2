import htm from "htm";
import { h } from "preact";

/** Builds elements from a template. What is put into it becomes text or a property, never markup. */
export const html = htm.bind(h);
