// One node's room against time. Tasks pile up from the bottom; what is held or booked hangs from the top, behind them.

import { to } from "../address.js";
import { h } from "../dom.js";
import { absolute, amount, count } from "./format.js";

/** @import { Child } from "../dom.js" */
/** @import { NodeTimeline, Stay } from "../types.js" */

/**
 * @typedef {{from: number, to: number}} Period In milliseconds.
 * @typedef {{resource: string, period: Period, focus: string, tones: Map<string, string>}} Chart
 * @typedef {Period & {stay: Stay, base: number}} Block
 */

const colours = 7;

/** Gives jobs their tones, which repeat only where there are many. The unnamed rest has its own. @type {(jobs: string[]) => Map<string, string>} */
export const tonesOf = (jobs) =>
  new Map(
    [...new Set(jobs)]
      .filter(Boolean)
      .sort()
      .map((job, i) => [job, `series${i % colours}`]),
  );

/** Where a time lies in a period, in percent. @type {(time: number, period: Period) => number} */
export const along = (time, { from, to: end }) => (100 * (Math.min(Math.max(time, from), end) - from)) / (end - from);

/** @type {(part: Period, period: Period) => Record<string, string>} */
export const extent = (part, period) => ({ left: `${along(part.from, period)}%`, right: `${100 - along(part.to, period)}%` });

/** Piles stays up, the longest lowest. One sinks when another below it ends, so it may take several blocks. @type {(stays: Stay[], end: number) => Block[]} */
function pile(stays, end) {
  const all = stays.map((stay) => ({ stay, from: Date.parse(stay.start ?? ""), to: Math.min(stay.end ? Date.parse(stay.end) : end, end) }));
  // An owner's longest stay gives its place, or a job that runs each minute would cut those above it into strips.
  const lengths = all.map(({ stay, from, to: until }) => /** @type {const} */ ([stay.kind + stay.name, until - from]));
  const longestOf = new Map(lengths.sort((a, b) => a[1] - b[1]));
  const longest = (/** @type {Stay} */ { kind, name }) => longestOf.get(kind + name) ?? 0;
  all.sort(({ stay: a }, { stay: b }) => b.kind.localeCompare(a.kind) || longest(b) - longest(a) || a.name.localeCompare(b.name));
  const edges = [...new Set(all.flatMap((one) => [one.from, one.to]))].sort((a, b) => a - b);
  /** @type {Map<Stay, Block[]>} */
  const blocks = new Map(stays.map((stay) => [stay, []]));
  for (const [i, until] of edges.slice(1).entries()) {
    const from = edges[i] ?? until;
    let base = 0;
    for (const { stay } of all.filter((one) => one.from <= from && from < one.to)) {
      const previous = blocks.get(stay)?.at(-1);
      if (previous?.base === base) previous.to = until;
      else blocks.get(stay)?.push({ stay, from, to: until, base });
      base += stay.amount;
    }
  }
  return [...blocks.values()].flat();
}

/** @type {(stay: Stay, resource: string) => string} */
function describe({ kind, name, amount: size, tasks, start = "", end }, resource) {
  const what = `${name || "other jobs"}: ${amount(resource, size)} ${resource} ${kind}${tasks > 0 ? ` for ${count(tasks, "task")}` : ""}`;
  const from = kind === "expected" || kind === "booked" ? ` from ${absolute(start)}` : "";
  return `${what}${from}${end ? ` until ${absolute(end)}` : ""}`;
}

/** @type {(node: NodeTimeline, chart: Chart) => Child} */
export function lane({ stays, capacity, cutAt, state }, { resource, period, focus, tones }) {
  const end = cutAt ? Date.parse(cutAt) : period.to;
  const isKept = (/** @type {Stay} */ { kind }) => kind === "held" || kind === "booked";
  const kept = pile(stays.filter(isKept), period.to);
  const tasks = pile(
    stays.filter((stay) => !isKept(stay)),
    end,
  );
  const share = (/** @type {number} */ size) => `${(100 * size) / capacity}%`;
  const blocks = [...kept, ...tasks].map((block) => {
    const { kind, name, amount: size } = block.stay;
    const label = describe(block.stay, resource);
    const props = {
      class: `${kind === "running" ? "runs" : kind} ${isKept(block.stay) ? "" : (tones.get(name) ?? "series7")} ${focus && name === focus ? "focus" : ""}`,
      href: name && kind !== "booked" ? to(`jobs/${name}`) : undefined,
      title: label,
      "aria-label": label,
      style: { ...extent(block, period), height: share(size), [isKept(block.stay) ? "top" : "bottom"]: share(block.base) },
    };
    return h("a.block", props, h("span", {}, kind === "held" ? `held for ${name}` : kind === "booked" ? `booked: ${name}` : name || "others"));
  });
  return h(
    "div.lane",
    { class: ["IN_SERVICE", "SCHEDULED"].includes(state) ? "" : "closed" },
    blocks,
    cutAt && h("a.block.unknown", { style: extent({ from: end, to: period.to }, period) }, h("span", {}, "too many to draw")),
  );
}
