// A table of tasks.

import { to } from "../address.js";
import { h } from "../dom.js";
import { amount, duration, number } from "./format.js";
import { badge, jobLink, link, muted, nodeLink, table, when } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Task } from "../types.js" */

export const endedStates = ["FINISHED", "FAILED", "KILLED", "LOST"];

/** @param {Task} task */
function ranFor({ started, changed = "", state }) {
  return started && duration((endedStates.includes(state) ? Date.parse(changed) : Date.now()) - Date.parse(started));
}

/** @param {Task} task */
export function taskDetail({ reason, exitCode, signal, message, ports, gpus, peakMem, cpuSeconds }) {
  return [
    reason !== "exited" && reason,
    signal > 0 ? `signal ${signal}` : exitCode !== undefined && `exit code ${exitCode}`,
    message !== `exited with code ${exitCode}` && message,
    gpus.length > 0 && `GPU ${gpus.join(", ")}`,
    ...Object.entries(ports).map(([name, port]) => `${name}:${port}`),
    peakMem !== undefined && `peak memory ${amount("mem", peakMem)}`,
    cpuSeconds !== undefined && `${number(cpuSeconds)} cpu seconds`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @type {(task: Task) => Child} */
const instanceOf = ({ job, instance, group }) => [
  group && muted(`${group} `),
  link(to(`jobs/${job}`, { tab: "tasks", instance: String(instance) }), String(instance)),
];

/** @type {(task: Task) => Child} */
const stateOf = ({ state, outgoing }) => [
  badge(state),
  outgoing && h("span.badge.leaving", { title: "It serves until its successor is up" }, "outgoing"),
];

/** @type {[string, (task: Task) => Child, string]} */
const jobColumn = ["Job", (task) => jobLink(task.job), "name"];
/** @type {[string, (task: Task) => Child, string]} */
const nodeColumn = ["Node", (task) => nodeLink(task.node), "name"];

/** @type {(tasks: Task[], of: "job" | "node") => Child} */
export const taskTable = (tasks, of) =>
  table(tasks, (task) => task.id, [
    ...(of === "node" ? [jobColumn] : []),
    ["Instance", instanceOf, "number"],
    ...(of === "job" ? [nodeColumn] : []),
    ["Task", (task) => muted(task.id), "extra"],
    ["State", stateOf],
    ["Version", (task) => task.version > 0 && String(task.version), "number extra"],
    ["Since", (task) => when(task.changed)],
    ["Ran for", ranFor, "number extra"],
    ["Details", (task) => taskDetail(task) && h("span.muted.wraps", {}, taskDetail(task)), "wide"],
    ["Output", (task) => task.node && link(to(`jobs/${task.job}`, { tab: "logs", instance: String(task.instance), task: task.id }), "Logs")],
  ]);
