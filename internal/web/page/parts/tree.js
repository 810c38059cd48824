// The queue tree, as it stands in a pool.

import { h } from "../dom.js";
import { amount, percent, resourcesOf } from "./format.js";
import { muted, switcher } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Queue } from "../types.js" */

/**
 * @typedef {Record<string, number>} Amounts
 * @typedef {{queues: Queue[], pool: string, pools: string[], capacity: Amounts, used: Amounts, revocable: Amounts, resources: string[]}} Tree
 */

/** @type {(visit: Visit, pool: string) => Promise<Tree>} */
async function loadPool(visit, pool) {
  const { queues, pools, revocable } = await visit.call("GetQueueTree", { pool });
  const { maximum: capacity = {}, used = {}, demand = {} } = queues[0] ?? {};
  return { queues, pool, pools, capacity, used, revocable, resources: resourcesOf([capacity, demand]) };
}

/** Whether every node is in another pool. @param {Tree} tree */
const isVoid = ({ pool, pools, capacity }) => pool === "" && pools.length > 0 && resourcesOf([capacity]).length === 0;

/** The tree of the pool that the address chooses. @param {Visit} visit */
export async function loadTree(visit) {
  const first = await loadPool(visit, visit.query.pool ?? "");
  const tree = isVoid(first) ? await loadPool(visit, first.pools[0] ?? "") : first;
  const choices = (tree === first ? ["", ...tree.pools] : tree.pools).map((name) => /** @type {[string, string]} */ ([name, name || "no pool"]));
  return { ...tree, poolSwitcher: switcher("pool", tree.pool, choices) };
}

/** The tree of each pool. @param {Visit} visit */
export async function loadTrees(visit) {
  const first = await loadPool(visit, "");
  return [...(isVoid(first) ? [] : [first]), ...(await Promise.all(first.pools.map((pool) => loadPool(visit, pool))))];
}

/** How much of a pool is taken. Revocable tasks take no room of their own. @type {(tree: Tree, resource: string) => Child} */
export function inUse({ used, revocable, capacity }, resource) {
  const lent = revocable[resource] ?? 0;
  const share = percent((used[resource] ?? 0) - lent, capacity[resource] ?? 0);
  return [h("strong", {}, share), muted(` of ${amount(resource, capacity[resource])}`, lent > 0 && `, and ${amount(resource, lent)} revocable`)];
}
