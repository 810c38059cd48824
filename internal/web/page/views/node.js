// One node: its room, its devices, its drain and its tasks.

import { to } from "../address.js";
import { h } from "../dom.js";
import { actionButtons, change } from "../parts/action.js";
import { bar, useBar } from "../parts/bars.js";
import { amounts, count, percent, resourcesOf, sentence } from "../parts/format.js";
import { holdsCard, loadHolds } from "../parts/holds.js";
import { card, empty, facts, figure, heading, jobLink, link, muted, nodeBadges, table, when } from "../parts/layout.js";
import { pager, pageToken } from "../parts/pager.js";
import { loadReservations, reservationsCard } from "../parts/reservations.js";
import { taskTable } from "../parts/tasks.js";
import { volumesCard } from "../parts/volumes.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { Action } from "../parts/action.js" */
/** @import { GpuUser, Node } from "../types.js" */

/** @type {View} */
export async function nodeView(visit) {
  const { name } = visit;
  const [{ node, gpuUsers }, { tasks, nextPageToken }, holds, reservations, volumes] = await Promise.all([
    visit.call("GetNode", { name }),
    visit.call("ListTasks", { node: name, active: true, pageSize: 200, pageToken: pageToken() }),
    loadHolds(visit),
    loadReservations(visit),
    volumesCard(visit, { node: name }),
  ]);
  if (!node) return undefined;
  const buttons = visit.identity.admin && actionButtons(visit, actions(node));
  return [
    heading(
      [name, nodeBadges({ ...node, state: node.connected ? node.maintenance : "DISCONNECTED" })],
      link(to("timeline", { search: name }), "Timeline"),
      buttons,
    ),
    facts([
      ["Address", node.address],
      ["Pool", node.pool],
      ["Last heard", when(node.silentSince)],
      ["Revocable", amounts(node.revocable)],
      ...Object.entries(node.attributes),
    ]),
    node.maintenance === "DRAINING" && drainCard(node),
    h("div.columns", {}, roomCard(node), node.gpus.length > 0 && devicesCard(node, gpuUsers)),
    holdsCard(holds.filter((hold) => hold.nodes.some((held) => held.node === name))),
    reservationsCard(
      visit,
      reservations.filter(({ nodes }) => Object.hasOwn(nodes, name)),
    ),
    volumes,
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

/** @type {(node: Node, all: GpuUser[]) => Child} */
function devicesCard({ gpus }, all) {
  const users = (/** @type {number} */ device) => all.filter((user) => user.device === device).map(({ job }) => job);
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
    change: ({ minutes }) => change("SetMaintenance", { nodes: [name], maintenance, timeout: minutes ? `${Number(minutes) * 60}s` : undefined }),
  });
  const drain = {
    ...action("Drain", "DRAINING", "It takes no new task, and its tasks move elsewhere as their jobs' availability allows."),
    grave: true,
    fields: [
      {
        name: "minutes",
        label: "Minutes until it stops waiting for availability",
        input: { type: "number", min: 1, max: 525_600, placeholder: "the default" },
      },
    ],
  };
  const back = action("Return", "IN_SERVICE", "It goes back into service and takes tasks again.");
  const cordon = action("Cordon", "CORDONED", "It takes no new task, and keeps those that it has.");
  return { IN_SERVICE: [cordon, drain], SCHEDULED: [back, cordon, drain], CORDONED: [back, drain] }[now] ?? [back];
}
