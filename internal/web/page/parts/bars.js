// Bars and their legends. A tone is a class that sets the colour.

import { h } from "../dom.js";
import { amount, number, sum, toneOf, words } from "./format.js";

/** @import { Child } from "../dom.js" */
/** @import { Job, Queue, Update } from "../types.js" */

/** @typedef {{value: number, tone: string, label: string, name?: string}} Part A name is shown on it if there is room. */

/** @type {(value: number, whole: number) => string} */
const share = (value, whole) => `${whole > 0 ? Math.min(100, (100 * value) / whole) : 0}%`;

/**
 * @param {Part[]} parts From the left.
 * @param {number} whole
 * @param {{mark?: number, limit?: number}} [marks] Where a tick stands, and where the track ends.
 * @returns {Child}
 */
export function bar(parts, whole, { mark, limit = whole } = {}) {
  const shown = parts.filter((part) => part.value > 0);
  const fills = shown.map(({ value, tone, label, name }) =>
    h("span.fill", { class: tone, title: label, style: { width: share(value, whole) } }, name && h("span", {}, name)),
  );
  return h(
    "div.bar",
    { role: "img", "aria-label": shown.map((part) => part.label).join(", ") || "nothing" },
    h("span.track", { style: { width: whole > 0 ? share(limit, whole) : "100%" } }),
    h("span.fills", {}, fills),
    !!mark && h("span.mark", { style: { left: share(mark, whole) } }),
  );
}

/** @type {(entries: [tone: string, label: Child][]) => Child} */
export const legend = (entries) =>
  h(
    "ul.legend",
    {},
    entries.map(([tone, label]) => h("li", {}, h("span.swatch", { class: tone }), label)),
  );

/** @type {(resource: string, used: number, capacity: number) => Child} */
export const useBar = (resource, used, capacity) =>
  bar([{ value: used, tone: "used", label: `${amount(resource, used)} of ${amount(resource, capacity)} ${resource}` }], capacity);

/** How far a queue's bar reaches: its guarantee, or all that it has and could start. @type {(queue: Queue, resource: string) => number} */
export function reach({ guarantee, used, demand, maximum }, resource) {
  const holds = used[resource] ?? 0;
  return Math.max(guarantee[resource] ?? 0, holds, Math.min(holds + (demand[resource] ?? 0), maximum[resource] ?? 0));
}

/** @type {(queue: Queue, resource: string, whole: number) => Child} */
export function shareBar(queue, resource, whole) {
  const [used = 0, borrowed = 0, demand = 0, mark = 0, limit = 0] = [queue.used, queue.borrowed, queue.demand, queue.guarantee, queue.maximum].map(
    (set) => set[resource],
  );
  const parts = [
    { value: used - borrowed, tone: "used", label: `${amount(resource, used - borrowed)} within its guarantee` },
    { value: borrowed, tone: "borrowed", label: `${amount(resource, borrowed)} borrowed` },
    { value: Math.min(demand, whole - used), tone: "demand", label: `${amount(resource, demand)} asked for` },
  ];
  return bar(parts, whole, { mark, limit });
}

export const shareLegend = legend([
  ["used", "within guarantee"],
  ["borrowed", "borrowed"],
  ["demand", "demand"],
  ["tick", "guarantee"],
  ["room", "room up to the maximum"],
]);

const stateOrder = ["done", "good", "moving", "leaving", "waiting", "bad", "idle"];

/** A job's instances by state. @type {(job: Job) => Part[]} */
export function jobParts(job) {
  return Object.entries({ ...job.tasks, SUCCEEDED: job.succeeded, FAILED: job.failed })
    .filter(([, value]) => value > 0)
    .map(([state, value]) => ({ value, tone: toneOf(state), label: `${number(value)} ${words(state)}` }))
    .sort((a, b) => stateOrder.indexOf(a.tone) - stateOrder.indexOf(b.tone));
}

/** @type {(job: Job) => Child} */
export function jobBar(job) {
  const parts = jobParts(job);
  return bar(parts, Math.max(job.instances, sum(parts.map((part) => part.value))));
}

/** What it means that an update is done with an instance. @type {(update: Update) => [tone: string, label: string]} */
export function doneIn({ state, active, history }) {
  if ([state, ...history.map((change) => change.state)].some((one) => one.includes("BACK"))) return ["leaving", "rolled back"];
  return [active || state === "ROLLED_FORWARD" ? "good" : "idle", "done"];
}

/** @type {(update: Update) => Child} */
export function updateBar(update) {
  const { done, failed, total } = update;
  const [tone, label] = doneIn(update);
  const parts = [
    { value: done, tone, label: `${number(done)} of ${number(total)} ${label}` },
    { value: failed, tone: "bad", label: `${number(failed)} failed` },
  ];
  return bar(parts, total);
}

/** Each GPU, filled as far as it is taken. @type {(shares: number[]) => Child} */
export function devices(shares) {
  const labels = shares.map((taken, device) => `GPU ${device}: ${Math.round(100 * taken)}% taken`);
  const boxes = shares.map((taken, device) => h("span", { title: labels[device], style: { "--taken": share(taken, 1) } }));
  return shares.length > 0 && h("span.devices", { role: "img", "aria-label": labels.join(", ") }, boxes);
}
