// Turns what a program wrote for a terminal into lines of styled text. It obeys what
// colours text and what redraws a progress bar, and drops every other control.

/**
 * @typedef {{colour?: string, background?: string, bold?: boolean, italic?: boolean, underline?: boolean, reversed?: boolean}} Style
 * @typedef {{text: string, style: Style}} Run
 * @typedef {{runs: Run[], length: number, changed: boolean}} Line
 */

const keptLines = 10_000;
/** In characters. A run counts as several, since it becomes an element. */
const keptWeight = 2_000_000;
const runWeight = 40;
/** Where a line wraps, how far the cursor goes up, and how long an escape sequence may be. */
const widest = 4000;
const rows = 200;
const longestSequence = 2000;

/** A control sequence with its parameters and command; a string such as a title; another escape; a control, or a mark that reorders text. */
const controls =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it finds
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]P^_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: likewise
const unfinished = /\x1b(?:\[[0-?]*[ -/]*|[\]P^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;

/** @type {Style} */
const plain = {};

/** One of a terminal's 256 colours. @param {number} n */
function indexed(n) {
  if (n < 16) return `var(--ansi${n % 8})`;
  const level = (/** @type {number} */ step) => (step % 6 === 0 ? 0 : 55 + 40 * (step % 6));
  const parts = n < 232 ? [36, 6, 1].map((size) => level(Math.floor((n - 16) / size))) : Array(3).fill(8 + 10 * (n - 232));
  return `rgb(${parts.join(" ")})`;
}

/** @type {Record<number, Style>} */
const styleCodes = {
  1: { bold: true },
  3: { italic: true },
  4: { underline: true },
  7: { reversed: true },
  22: { bold: false },
  23: { italic: false },
  24: { underline: false },
  27: { reversed: false },
  39: { colour: undefined },
  49: { background: undefined },
};

/** @type {(style: Style, codes: number[]) => Style} */
function restyled(style, codes) {
  const take = () => codes.shift() ?? 0;
  let now = style;
  while (codes.length > 0) {
    const code = take();
    const [tens, unit] = [Math.floor(code / 10), code % 10];
    const part = { 3: "colour", 9: "colour", 4: "background", 10: "background" }[tens];
    if (code === 0) now = plain;
    else if (!part || unit === 9) now = { ...now, ...styleCodes[code] };
    else if (unit < 8) now = { ...now, [part]: indexed(unit) };
    else now = { ...now, [part]: take() === 5 ? indexed(take()) : `rgb(${take()} ${take()} ${take()})` };
  }
  return now;
}

/** The runs between two columns. @type {(line: Line, from: number, to: number) => Run[]} */
function between({ runs }, from, to) {
  let at = 0;
  return runs.flatMap(({ text, style }) => {
    const part = text.slice(Math.max(from - at, 0), Math.max(to - at, 0));
    at += text.length;
    return part ? [{ text: part, style }] : [];
  });
}

/** @param {Line} line */
const weightOf = ({ length, runs }) => length + runWeight * runs.length;

/** @returns {Line} */
const blank = () => ({ runs: [], length: 0, changed: true });

export class Terminal {
  /** The newest, within bounds. */
  lines = [blank()];
  /** Whether older ones have been let go. */
  cut = false;
  #weight = 0;
  #row = 0;
  #column = 0;
  #style = plain;
  #held = "";

  /** @param {string} more */
  write(more) {
    const whole = this.#held + more;
    this.#held = unfinished.exec(whole.slice(-longestSequence))?.[0] ?? "";
    const text = whole.slice(0, whole.length - this.#held.length);
    let at = 0;
    for (const match of text.matchAll(controls)) {
      this.#print(text.slice(at, match.index));
      const [control, parameters = "", command = control] = match;
      // A private sequence may end in the same letter as one that is obeyed.
      if (!/^[<-?]/.test(parameters)) this.#obey(command, parameters);
      at = match.index + match[0].length;
    }
    this.#print(text.slice(at));
    this.#trim();
  }

  get #line() {
    return this.lines[this.#row] ?? blank();
  }

  /** @param {string} text */
  #print(text) {
    for (let rest = text; rest; ) {
      if (this.#column >= widest) this.#obey("\n", "");
      const part = rest.slice(0, widest - this.#column);
      this.#replace(this.#column, this.#column + part.length, part, this.#style);
      this.#column += part.length;
      rest = rest.slice(part.length);
    }
  }

  /** Puts text in the place of some columns of the cursor's line. @type {(from: number, to: number, text: string, style: Style) => void} */
  #replace(from, to, text, style) {
    const line = this.#line;
    this.#weight -= weightOf(line);
    const after = to < line.length ? between(line, to, widest) : [];
    if (from < line.length) line.runs = between(line, 0, from);
    else if (from > line.length) line.runs.push({ text: " ".repeat(from - line.length), style: plain });
    if (text) line.runs.push({ text, style });
    line.runs.push(...after);
    const length = from + text.length + Math.max(line.length - to, 0);
    Object.assign(line, { length, changed: true });
    this.#weight += weightOf(line);
  }

  /** @type {(down: number, column: number) => void} */
  #move(down, column) {
    this.#row = Math.min(Math.max(this.#row + down, this.lines.length - rows, 0), this.lines.length - 1);
    this.#column = Math.min(Math.max(column, 0), widest - 1);
  }

  /** @type {(command: string, parameters: string) => void} */
  #obey(command, parameters) {
    const [given, column] = [Number.parseInt(parameters, 10) || 0, this.#column];
    const n = given || 1;
    if (command === "\n" && this.#row === this.lines.length - 1) this.lines.push(blank());
    if (command === "\n" || command === "E") this.#move(n, 0);
    else if (command === "\r" || command === "G") this.#move(0, n - 1);
    else if (command === "\b" || command === "D") this.#move(0, column - n);
    else if (command === "C") this.#move(0, column + n);
    else if (command === "A") this.#move(-n, column);
    else if (command === "B") this.#move(n, column);
    else if (command === "F") this.#move(-n, 0);
    else if (command === "K" && given === 1) this.#replace(0, column + 1, " ".repeat(column + 1), plain);
    else if (command === "K") this.#replace(given === 0 ? column : 0, widest, "", plain);
    else if (command === "J" && given === 0) this.#eraseBelow();
    else if (command === "m") this.#style = restyled(this.#style, parameters.replace("::", ":").split(/[;:]/).map(Number));
  }

  /** Clearing the whole screen is not obeyed, since it would hide the log. */
  #eraseBelow() {
    this.#obey("K", "");
    for (const line of this.lines.splice(this.#row + 1)) this.#weight -= weightOf(line);
  }

  #trim() {
    let gone = 0;
    while (gone < this.#row && (this.lines.length - gone > keptLines || this.#weight > keptWeight)) {
      this.#weight -= weightOf(this.lines[gone++] ?? blank());
    }
    this.lines.splice(0, gone);
    this.#row -= gone;
    this.cut ||= gone > 0;
  }
}
