// The queue tree, and one queue.

import { to } from "../address.js";
import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { reach, shareBar, shareLegend } from "../parts/bars.js";
import { count, number } from "../parts/format.js";
import { badge, card, empty, facts, figure, heading, link, queueLink, resourceSwitcher, searchBox, table } from "../parts/layout.js";
import { paged } from "../parts/pager.js";
import { plots, sparkline } from "../parts/plot.js";
import { inUse, loadTree } from "../parts/tree.js";

/** @import { Child } from "../dom.js" */
/** @import { View, Visit } from "../live.js" */
/** @import { Queue } from "../types.js" */

const pageSize = 50;

/** @type {[title: string, (queue: Queue, resource: string) => Child, classes: string][]} */
const figures = [
  ["Guarantee", (queue, resource) => figure(resource, queue.guarantee[resource]), "number"],
  ["Used", (queue, resource) => figure(resource, queue.used[resource]), "number"],
  ["Borrowed", (queue, resource) => figure(resource, queue.borrowed[resource], "borrowed"), "number"],
  ["Maximum", (queue, resource) => figure(resource, queue.maximum[resource]), "number"],
  ["Headroom", (queue, resource) => figure(resource, queue.headroom[resource]), "number"],
  ["Demand", (queue, resource) => figure(resource, queue.demand[resource]), "number"],
];

/**
 * @template Row
 * @param {(row: Row) => [Queue, string]} pick
 * @returns {[string, (row: Row) => Child, string][]}
 */
const figureColumns = (pick) => figures.map(([title, cell, classes]) => [title, (row) => cell(...pick(row)), classes]);

/** @type {(visit: Visit, queue: string, pool: string, parts: number) => Promise<import("../types.js").UseSample[]>} */
const recentUse = async (visit, queue, pool, parts) => (await visit.call("GetRecentUse", { queue, pool, parts })).samples;

/** @type {View} */
export async function queuesView(visit) {
  const tree = await loadTree(visit);
  const { queues, pool, resources, poolSwitcher } = tree;
  const [resource, switcher] = resourceSwitcher(resources);
  const search = visit.query.search?.toLowerCase() ?? "";
  const matching = queues.filter((queue) => queue.path.toLowerCase().includes(search));
  const [shown, pages] = paged(matching, pageSize);
  const recent = await visit.afterwards("recent", 10_000, async () => {
    const samples = await Promise.all(shown.map((queue) => recentUse(visit, queue.path, pool, 40)));
    return new Map(shown.map((queue, i) => [queue.path, samples[i]]));
  });

  // One scale for all but root, which would dwarf the rest.
  const scale = Math.max(0, ...shown.filter((queue) => queue.path !== "root").map((queue) => 1.1 * reach(queue, resource)));
  /** @param {Queue} queue */
  const name = ({ path, leaf, state }) => {
    const parts = path.split(".");
    const label = link(to(`queues/${path}`, { pool }), search ? path : parts.at(-1));
    return h(
      "span.branch",
      { class: !leaf && "parent", style: { "--depth": String(search ? 0 : parts.length - 1) } },
      label,
      state !== "RUNNING" && badge(state),
    );
  };
  const rows = table(shown, (queue) => queue.path, [
    ["Queue", name],
    ["Share", (queue) => queue.path !== "root" && shareBar(queue, resource, scale), "bars"],
    ...figureColumns((/** @type {Queue} */ queue) => [queue, resource]),
    ["Jobs", (queue) => link(to("jobs", { queue: queue.path, state: "active" }), number(queue.jobs)), "number extra"],
    ["Recent use", (queue) => sparkline(recent?.get(queue.path), resource), "extra"],
  ]);
  return [
    heading("Queues", (queues.length > 12 || search) && searchBox("search", "Search queues"), poolSwitcher, switcher),
    card(
      "Guarantees and use",
      h("span", {}, `${resource} in use: `, inUse(tree, resource)),
      shown.length > 0 ? [rows, shareLegend] : empty("No queue matches", "Search for a part of its path."),
    ),
    pages,
  ];
}

/** @type {View} */
export async function queueView(visit) {
  const { queues, pool, resources, poolSwitcher } = await loadTree(visit);
  const queue = queues.find(({ path }) => path === visit.name || path === `root.${visit.name}`);
  if (!queue) throw new ApiError("not_found", `there is no queue ${visit.name}`);
  const samples = await visit.seldom("recent", 5000, () => recentUse(visit, queue.path, pool, 400));
  const parentOf = (/** @type {string} */ path) => path.split(".").slice(0, -1).join(".");
  const below = queues.filter(({ path }) => parentOf(path) === queue.path);
  const jobs = (/** @type {string} */ state, /** @type {string} */ label) => link(to("jobs", { queue: queue.path, state }), label);
  return [
    heading([queue.path, queue.state !== "RUNNING" && badge(queue.state)], poolSwitcher),
    facts([
      ["Jobs", jobs("active", number(queue.jobs))],
      ["On nodes", count(queue.placedTasks, "task")],
      ["Pending", jobs("waiting", count(queue.pendingTasks, "task"))],
      ["Above", parentOf(queue.path) && queueLink(parentOf(queue.path), pool)],
      ["Below", below.length > 0 && below.map(({ path }, i) => [i > 0 && ", ", queueLink(path, pool)])],
    ]),
    resources.length === 0
      ? card("Share", false, empty("Nothing to share yet", "A queue's guarantee is a part of the nodes that have joined."))
      : [
          card(
            "Share",
            false,
            table(resources, (resource) => resource, [
              ["Resource", (resource) => resource],
              ["Share", (resource) => shareBar(queue, resource, Math.max(queue.maximum[resource] ?? 0, reach(queue, resource))), "bars"],
              ...figureColumns((/** @type {string} */ resource) => [queue, resource]),
            ]),
            shareLegend,
          ),
          card(
            "Recent use",
            false,
            plots(
              samples,
              resources.filter((name) => name !== "disk" || queue.used.disk),
            ),
          ),
        ],
  ];
}
