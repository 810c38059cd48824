// Who holds the cluster, who is borrowing, and why jobs wait.

import { to } from "../address.js";
import { codeOf, gather } from "../api.js";
import { h } from "../dom.js";
import { bar, legend, updateBar } from "../parts/bars.js";
import { amount, amounts, count, number, queueName, resourcesOf, sentence, sum } from "../parts/format.js";
import { badge, card, empty, expectedStart, heading, jobLink, link, muted, nodeLink, prose, queueLink } from "../parts/layout.js";
import { inUse, loadTrees } from "../parts/tree.js";

/** @import { Child } from "../dom.js" */
/** @import { View, Visit } from "../live.js" */
/** @import { Tree } from "../parts/tree.js" */
/** @import { GetStatusResponse, Job, Queue } from "../types.js" */

const colours = 8;
const listed = 5;

/** @type {View} */
export async function overview(visit) {
  const asking = visit.call("GetStatus", {});
  const [status, trees, changes, waiting] = await Promise.all([
    asking,
    loadTrees(visit),
    visit.seldom("changes", 3000, () => loadChanges(visit)),
    asking.then(({ tasks }) => (waitingIn(tasks) > 0 ? visit.seldom("waiting", 4000, () => loadWaiting(visit)) : [])),
  ]);
  return [
    heading("Overview"),
    troubles(status),
    tiles(status),
    trees.map(holders),
    h("div.columns", {}, h("div", {}, waitingCard(waiting), changesCard(changes)), borrowing(trees)),
  ];
}

/** @param {Record<string, number>} tasks */
const waitingIn = (tasks) => (tasks.PENDING ?? 0) + (tasks.THROTTLED ?? 0);

/** @type {(status: GetStatusResponse) => Child} */
function troubles({ warning, clockWarning, unreachableServers }) {
  const unreachable = unreachableServers.length > 0 && `the leader cannot reach ${unreachableServers.join(", ")}`;
  return [warning, unreachable, clockWarning].map((text) => text && h("p.refusal", { role: "alert" }, prose(sentence(text))));
}

/** @type {(status: GetStatusResponse) => Child} */
function tiles({ nodes, connectedNodes, jobs, tasks }) {
  /** @type {(href: string, value: number, label: string, note?: Child) => Child} */
  const tile = (href, value, label, note) => h("a.tile", { href }, h("strong", {}, number(value)), h("span", {}, label, note));
  const away = nodes - connectedNodes;
  return h(
    "div.tiles",
    {},
    tile(to("nodes"), nodes, nodes === 1 ? "node" : "nodes", away > 0 && h("span.bad", {}, ` · ${number(away)} disconnected`)),
    tile(to("jobs", { state: "active" }), jobs, jobs === 1 ? "active job" : "active jobs"),
    tile(to("jobs", { state: "RUNNING" }), tasks.RUNNING ?? 0, "tasks running"),
    tile(to("jobs", { state: "waiting" }), waitingIn(tasks), "tasks waiting"),
  );
}

/** The largest part of any one resource. @type {(set: Record<string, number>, tree: Tree) => number} */
const dominant = (set, { capacity, resources }) => Math.max(0, ...resources.map((name) => (set[name] ?? 0) / (capacity[name] || Infinity)));

/** @type {(tree: Tree) => Child} */
function holders(tree) {
  const title = tree.pool ? `Who holds pool ${tree.pool}` : `Who holds the cluster${tree.pools.length > 0 ? ", outside its pools" : ""}`;
  const resources = resourcesOf([tree.capacity]).filter((name) => name !== "disk" || tree.used.disk);
  if (resources.length === 0) return card(title, false, empty("No node has joined", prose("Start one with `stint agent`, and its room shows here.")));
  const leaves = tree.queues.filter((queue) => queue.leaf);
  // Small trees colour every leaf, so that no queue's colour changes as others come and go.
  const largest = new Set(leaves.toSorted((a, b) => dominant(b.used, tree) - dominant(a.used, tree)).slice(0, colours));
  const named = leaves.filter((queue) => largest.has(queue));
  const others = leaves.filter((queue) => !largest.has(queue));
  /** @type {(queues: Queue[], name: string, tone: string, resource: string) => import("../parts/bars.js").Part[]} */
  const parts = (queues, name, tone, resource) => {
    const [used, borrowed] = [sum(queues.map((q) => q.used[resource] ?? 0)), sum(queues.map((q) => q.borrowed[resource] ?? 0))];
    return [
      { value: used - borrowed, tone, name, label: `${name}: ${amount(resource, used - borrowed)} ${resource}` },
      { value: borrowed, tone: `${tone} striped`, label: `${name}: ${amount(resource, borrowed)} ${resource} borrowed` },
    ];
  };
  const rows = resources.map((resource) => {
    const [used = 0, capacity = 0] = [tree.used[resource], tree.capacity[resource]];
    const all = [
      ...named.flatMap((queue, i) => parts([queue], queueName(queue.path), `series${i}`, resource)),
      ...parts(others, "others", "idle", resource),
    ];
    return [h("strong", {}, resource), bar(all, Math.max(capacity, used)), h("span", {}, inUse(tree, resource))];
  });
  /** @type {[string, Child][]} */
  const key = named.map((queue, i) => [`series${i}`, queueLink(queue.path, tree.pool)]);
  if (others.length > 0) key.push(["idle", count(others.length, "other queue")]);
  key.push(["idle striped", "borrowed"]);
  return card(title, link(to("queues", { pool: tree.pool }), "All queues"), h("div.holders", {}, rows), legend(key));
}

/** @typedef {{tree: Tree, queue: Queue, set: Record<string, number>}} Entry */

/** @type {(entries: Entry[], says: (text: string) => Child) => Child} */
function queueList(entries, says) {
  const lines = entries
    .toSorted((a, b) => dominant(b.set, b.tree) - dominant(a.set, a.tree))
    .slice(0, listed)
    .map(({ tree: { pool }, queue: { path }, set }) =>
      h("li.line", { key: `${pool} ${path}` }, h("span", {}, queueLink(path, pool), pool && muted(` in pool ${pool}`)), says(amounts(set))),
    );
  return h("ul.list", {}, lines, entries.length > listed && h("li.muted", {}, `and ${count(entries.length - listed, "other")}`));
}

/** @type {(trees: Tree[]) => Child} */
function borrowing(trees) {
  /** @type {(setOf: (queue: Queue, tree: Tree) => Record<string, number>) => Entry[]} */
  const entries = (setOf) =>
    trees
      .flatMap((tree) => tree.queues.filter((queue) => queue.leaf).map((queue) => ({ tree, queue, set: setOf(queue, tree) })))
      .filter(({ set }) => amounts(set));
  const borrowers = entries((queue) => queue.borrowed);
  if (borrowers.length === 0) return card("Who is borrowing", false, empty("Nobody", "Every queue is within its guarantee."));
  const lent = new Map(trees.map((tree) => [tree, resourcesOf(borrowers.filter((entry) => entry.tree === tree).map(({ set }) => set))]));
  const lenders = entries(({ guarantee, used }, tree) =>
    Object.fromEntries(lent.get(tree)?.map((name) => [name, Math.max(0, (guarantee[name] ?? 0) - (used[name] ?? 0))]) ?? []),
  );
  return card(
    "Who is borrowing",
    false,
    queueList(borrowers, (text) => h("span.borrowed", {}, `+ ${text}`)),
    lenders.length > 0 && [h("h3", {}, "Guaranteed and unused"), queueList(lenders, muted)],
  );
}

/** Explains a few waiting jobs, from as many queues as it can. @param {Visit} visit */
async function loadWaiting(visit) {
  const { items } = await gather(200, "", (page) => visit.call("ListJobs", { ...page, waiting: true }).then((r) => [r.jobs, r.nextPageToken]));
  items.sort((a, b) => waitingIn(b.tasks) - waitingIn(a.tasks));
  const leads = (/** @type {Job} */ job) => items.find((other) => other.queue === job.queue) === job;
  const chosen = [...items.filter(leads), ...items.filter((job) => !leads(job))].slice(0, listed);
  const forgotten = (/** @type {unknown} */ error) => (codeOf(error) === "not_found" ? undefined : Promise.reject(error));
  return Promise.all(chosen.map(async (job) => ({ job, why: (await visit.call("ExplainJob", { job: job.job }).catch(forgotten))?.explanation })));
}

/** @type {(waiting: Awaited<ReturnType<typeof loadWaiting>> | undefined) => Child} */
function waitingCard(waiting) {
  const title = "Why jobs wait";
  if (!waiting) return card(title, false, muted("Asking…"));
  if (waiting.length === 0) return card(title, false, empty("Nothing waits", "Every task has a node."));
  const items = waiting.map(({ job, why }) => {
    const cause = why?.causes[0];
    return h(
      "li",
      { key: job.job },
      h(
        "div.line",
        {},
        h("span", {}, jobLink(job.job), cause && h("span.badge.waiting", {}, cause.kind)),
        muted(`${count(why?.waiting ?? 0, "task")} in ${queueName(job.queue)}`),
      ),
      h("p", {}, prose(sentence(cause?.message ?? why?.summary ?? "it is gone")), why && muted(" ", expectedStart(why))),
    );
  });
  return card(
    title,
    [link(to("timeline"), "Timeline"), muted("·"), link(to("jobs", { state: "waiting" }), "All waiting jobs")],
    h("ul.list", {}, items),
  );
}

/** @param {Visit} visit */
async function loadChanges(visit) {
  const [{ updates }, { nodes }] = await Promise.all([
    visit.call("ListUpdates", { active: true, pageSize: listed }),
    visit.call("ListNodes", { maintenance: "DRAINING", pageSize: listed }),
  ]);
  return { updates, nodes };
}

/** @type {(changes: Awaited<ReturnType<typeof loadChanges>> | undefined) => Child} */
function changesCard({ updates, nodes } = { updates: [], nodes: [] }) {
  const items = [
    ...updates.map((u) =>
      h("li.line", { key: u.job }, h("span", {}, link(to(`jobs/${u.job}`, { tab: "updates" }), u.job), badge(u.state)), updateBar(u)),
    ),
    ...nodes.map((n) =>
      h("li.line", { key: n.name }, h("span", {}, nodeLink(n.name), badge(n.maintenance)), muted(`${count(n.tasks, "task")} left`)),
    ),
  ];
  return items.length > 0 && card("Under way", false, h("ul.list", {}, items));
}
