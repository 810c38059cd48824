// Shows one of a task's two streams.

import { h, render } from "../dom.js";
import { Terminal } from "./terminal.js";

/** @import { Child } from "../dom.js" */
/** @import { Line, Run } from "./terminal.js" */

/** The least time between two redraws, whatever the task's pace. */
const drawPause = 200;

/** @type {(run: Run) => Child} */
function styled({ text, style: { colour: ink = "", background: paper = "", bold, italic, underline, reversed } }) {
  const [colour, background] = reversed ? [paper, ink || "var(--ansi7)"] : [ink, paper];
  const classes = Object.entries({ colour, background, bold, italic, underline }).flatMap(([name, set]) => (set ? [name] : []));
  return classes.length > 0 ? h("span", { class: classes.join(" "), style: { "--colour": colour, "--background": background } }, text) : text;
}

/** It stays at the end. While the reader is further up it drops no line, and waits if it would have to. */
export class Pane {
  element = Object.assign(document.createElement("section"), { hidden: true });
  #head = document.createElement("header");
  #screen = Object.assign(document.createElement("pre"), { tabIndex: 0 });
  #terminal = new Terminal();
  #decoder = new TextDecoder();
  /** @type {Map<Line, HTMLElement>} */
  #drawn = new Map();
  #beginsLate = false;
  #due = false;

  /**
   * @param {string} name
   * @param {Child} tools
   */
  constructor(name, tools) {
    this.name = name;
    this.tools = tools;
    this.#screen.ariaLabel = name;
    this.#screen.onscroll = () => this.#drawSoon();
    this.element.append(this.#head, this.#screen);
  }

  /** @type {(bytes: Uint8Array, end: number) => void} */
  add(bytes, end) {
    if (this.element.hidden) this.#beginsLate = end > bytes.length;
    this.element.hidden = false;
    this.#terminal.write(this.#decoder.decode(bytes, { stream: true }));
    this.#drawSoon();
  }

  #drawSoon() {
    if (!this.#due) setTimeout(() => this.#draw(), this.#drawn.size > 0 ? drawPause : 0);
    this.#due = true;
  }

  #draw() {
    const [screen, { lines, cut }] = [this.#screen, this.#terminal];
    const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 20;
    const waits = !atEnd && this.#drawn.keys().next().value !== lines[0];
    const notes = [
      (cut || this.#beginsLate) && "Earlier output is cut off here; the download has all that is kept.",
      waits && "Scroll down for newer output.",
    ];
    render(this.#head, h("strong", {}, this.name), h("span.muted", {}, notes.filter(Boolean).join(" ")), this.tools);
    this.#due = false;
    if (waits) return;
    const kept = new Set(lines);
    for (const [line, element] of this.#drawn) {
      if (!kept.has(line) && this.#drawn.delete(line)) element.remove();
    }
    for (const line of lines.filter(({ changed }) => changed)) {
      const element = this.#drawn.get(line) ?? screen.appendChild(document.createElement("div"));
      this.#drawn.set(line, element);
      render(element, line.runs.map(styled));
      line.changed = false;
    }
    if (atEnd) screen.scrollTop = screen.scrollHeight;
  }
}
