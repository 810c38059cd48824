// One node: its room, its devices, its drain and its tasks.

import { call } from "../api.js";
import { h } from "../dom.js";
import { bar, useBar } from "../parts/bars.js";
import { actionButton } from "../parts/dialog.js";
import { amounts, count, percent, resourcesOf, sentence } from "../parts/format.js";
import { holdsCard, loadHolds } from "../parts/holds.js";
import { badge, card, empty, facts, figure, heading, jobLink, muted, pager, table, when } from "../parts/layout.js";
import { taskTable } from "../parts/tasks.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { Action } from "../parts/dialog.js" */
/** @import { Node, Task } from "../types.js" */

/** @type {View} */
export async function nodeView(visit) {
  const { name } = visit;
  const [{ node }, { tasks, nextPageToken }, holds] = await Promise.all([
    visit.call("GetNode", { name }),
    visit.call("ListTasks", { node: name, active: true, pageSize: 200, pageToken: visit.query.page }),
    loadHolds(visit),
  ]);
  if (!node) return undefined;
  const buttons = visit.identity.admin && actions(node).map((action) => actionButton(visit, action));
  return [
    heading([name, badge(node.maintenance), !node.connected && badge("DISCONNECTED")], buttons),
    facts([
      ["Address", node.address],
      ["Pool", node.pool],
      ["Last heard", when(node.silentSince)],
      ["Revocable", amounts(node.revocable)],
      ...Object.entries(node.attributes),
    ]),
    node.maintenance === "DRAINING" && drainCard(node),
    h("div.columns", {}, roomCard(node), node.gpus.length > 0 && devicesCard(node, tasks)),
    holdsCard(holds.filter((hold) => hold.nodes.some((held) => held.node === name))),
    card("Tasks", false, tasks.length > 0 ? taskTable(tasks, "node") : empty("No tasks", "Nothing runs here now.")),
    pager(nextPageToken),
  ];
}

/** @type {(node: Node) => Child} */
function roomCard({ capacity, used, notes }) {
  return card(
    "Room and use",
    false,
    table(resourcesOf([capacity]), (resource) => resource, [
      ["Resource", (resource) => resource],
      ["Use", (resource) => useBar(resource, used[resource] ?? 0, capacity[resource] ?? 0), "bars wide"],
      ["Used", (resource) => figure(resource, used[resource]), "number"],
      ["Free", (resource) => figure(resource, Math.max(0, (capacity[resource] ?? 0) - (used[resource] ?? 0))), "number"],
      ["In all", (resource) => figure(resource, capacity[resource]), "number"],
    ]),
    notes.map((note) => h("p.muted", {}, sentence(note))),
  );
}

/** @type {(node: Node, tasks: Task[]) => Child} */
function devicesCard({ gpus }, tasks) {
  const users = (/** @type {number} */ device) => [...new Set(tasks.filter((task) => task.gpus.includes(device)).map((task) => task.job))];
  return card(
    "GPUs",
    false,
    table([...gpus.entries()], ([device]) => String(device), [
      ["Device", ([device]) => String(device)],
      ["Use", ([, taken]) => bar([{ value: taken, tone: "used", label: percent(taken, 1) }], 1), "bars"],
      ["Taken", ([, taken]) => percent(taken, 1), "number"],
      ["By", ([device]) => users(device).map((job, i) => [i > 0 && ", ", jobLink(job)]), "name"],
    ]),
  );
}

/** @type {(node: Node) => Child} */
function drainCard({ tasks, drainDeadline, blockers }) {
  return card(
    "Drain",
    drainDeadline && muted("It evicts what is left ", when(drainDeadline)),
    h("p", {}, `${count(tasks, "task")} left.`),
    blockers.map(({ job, message, until }) =>
      h("p", {}, "It waits for ", jobLink(job), `: ${message}.`, until && [" That ends at the latest ", when(until)]),
    ),
  );
}

/** @type {(node: Node) => Action[]} */
function actions({ name, maintenance: now }) {
  /** @type {(verb: string, maintenance: string, effect: string) => Action} */
  const action = (verb, maintenance, effect) => ({
    verb,
    subject: name,
    effect,
    run: (requestId, minutes) =>
      call("SetMaintenance", { requestId, nodes: [name], maintenance, timeout: minutes ? `${Number(minutes) * 60}s` : undefined }),
  });
  const drain = {
    ...action("Drain", "DRAINING", "It takes no new task, and its tasks move elsewhere as their jobs' availability allows."),
    grave: true,
    field: { label: "Minutes until it stops waiting for availability", input: { type: "number", min: 1, max: 525_600, placeholder: "the default" } },
  };
  const back = action("Return", "IN_SERVICE", "It goes back into service and takes tasks again.");
  return now === "IN_SERVICE" ? [drain] : now === "SCHEDULED" || now === "CORDONED" ? [back, drain] : [back];
}
