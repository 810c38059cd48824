// The map and the list of nodes.

import { to } from "../address.js";
import { h } from "../dom.js";
import { devices, legend, useBar } from "../parts/bars.js";
import { amount, count, number, percent, resourcesOf, sum, toneOf, words } from "../parts/format.js";
import { gridOf } from "../parts/grid.js";
import { holdsCard, loadHolds } from "../parts/holds.js";
import {
  card,
  empty,
  heading,
  link,
  menu,
  muted,
  nodeBadges,
  nodeLink,
  nodeStates,
  prose,
  resourceSwitcher,
  searchBox,
  table,
} from "../parts/layout.js";
import { paged } from "../parts/pager.js";
import { loadReservations, reservationsCard } from "../parts/reservations.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { Node } from "../types.js" */

/** @typedef {{name: string, state: string, maintenance: string, capacity: number, used: number, held: boolean}} Spot */

const pageSize = 50;
const states = ["IN_SERVICE", "SCHEDULED", "CORDONED", "DRAINING", "DRAINED", "SET_ASIDE", "DISCONNECTED"];

/** @type {View} */
export async function nodesView(visit) {
  const { search, state } = visit.query;
  // Only the status tells which resources there are, but the one in the address nearly always is.
  const likely = visit.query.resource ?? "cpus";
  const [status, holds, reservations, likelyMap] = await Promise.all([
    visit.call("GetStatus", {}),
    loadHolds(visit),
    loadReservations(visit),
    visit.call("GetNodeMap", { resource: likely, search }).catch(() => undefined),
  ]);
  if (status.nodes === 0) return [heading("Nodes"), card("", false, empty("No node has joined", prose("Start one with `stint agent`.")))];
  const [resource, switcher] = resourceSwitcher(resourcesOf([status.capacity]));
  const map = (resource === likely && likelyMap) || (await visit.call("GetNodeMap", { resource, search }));
  const held = new Set(holds.flatMap((hold) => hold.nodes.map(({ node }) => node)));
  const spots = map.names
    .map((name, i) => ({
      name,
      state: map.states[i] ?? "",
      maintenance: map.maintenance[i] ?? "",
      capacity: map.capacity[i] ?? 0,
      used: map.used[i] ?? 0,
      held: held.has(name),
    }))
    // Nodes without GPUs would only blur their map.
    .filter((spot) => (!state || nodeStates(spot).includes(state) || (state === "held" && spot.held)) && (spot.capacity > 0 || resource === "cpus"));
  const [shown, pages] = paged(spots, pageSize);
  const listed = new Map(shown.map((spot) => [spot.name, spot]));
  const nodes = listed.size > 0 ? (await visit.call("ListNodes", { names: [...listed.keys()] })).nodes : [];

  const choices = [...states, "held"].map((name) => /** @type {[string, string]} */ ([name, words(name)]));
  return [
    heading("Nodes", switcher),
    h("div.filters", {}, searchBox("search", "Search by name, pool or attribute"), menu("state", [["", "Any state"], ...choices])),
    spots.length === 0
      ? card("", false, empty("No node matches", link(to("nodes"), "Clear the filters")))
      : [mapCard(spots, resource), holdsCard(holds), reservationsCard(visit, reservations), card("", false, nodeTable(nodes, listed))],
    pages,
  ];
}

/** @param {string} state */
const mapTone = (state) => (state === "IN_SERVICE" ? "used" : toneOf(state));

/** @type {(spots: Spot[], resource: string) => Child} */
function mapCard(spots, resource) {
  const at = (/** @type {number} */ i) => spots[i] ?? { name: "", state: "", maintenance: "", capacity: 0, used: 0, held: false };
  const grid = gridOf({
    name: "Nodes",
    count: spots.length,
    largest: [106, 52],
    cell: (i) => {
      const { name, state, capacity, used, held } = at(i);
      const outline = held ? "borrowed" : state === "IN_SERVICE" ? undefined : mapTone(state);
      // The domain is what long names have in common.
      return { tone: mapTone(state), fill: Math.min(1, used / capacity || 0), outline, label: name.replace(/\.[a-z].*/i, "") };
    },
    describe: (i) => {
      const { name, capacity, used, held } = at(i);
      return `${name}: ${amount(resource, used)} of ${amount(resource, capacity)} ${resource}, ${nodeStates(at(i)).map(words).join(" and ")}${held ? ", held" : ""}`;
    },
    href: (i) => to(`nodes/${at(i).name}`),
  });
  /** @type {[tone: string, label: string, total: number][]} */
  const kinds = states.map((state) => [mapTone(state), words(state), spots.filter((spot) => nodeStates(spot).includes(state)).length]);
  kinds.push(["borrowed hollow", "held for a job", spots.filter((spot) => spot.held).length]);
  const [used, capacity] = [sum(spots.map((spot) => spot.used)), sum(spots.map((spot) => spot.capacity))];
  return card(
    "Room and use",
    muted(`${percent(used, capacity)} of ${amount(resource, capacity)} ${resource} on ${count(spots.length, "node")}`),
    grid,
    legend(kinds.filter(([, , total]) => total > 0).map(([tone, label, total]) => [tone, `${number(total)} ${label}`])),
  );
}

/** @type {(nodes: Node[], spots: Map<string, Spot>) => Child} */
function nodeTable(nodes, spots) {
  /** @type {(resource: string) => (node: Node) => Child} */
  const use =
    (resource) =>
    ({ used: { [resource]: used = 0 }, capacity: { [resource]: capacity = 0 } }) => [
      useBar(resource, used, capacity),
      h("small.muted", {}, `${amount(resource, used)} of ${amount(resource, capacity)}`),
    ];
  /** @param {Node} node */
  const traits = ({ pool, attributes }) =>
    [...(pool ? [`pool ${pool}`] : []), ...Object.entries(attributes).map((pair) => pair.join("="))].join(", ");
  return table(nodes, (node) => node.name, [
    ["Node", (node) => nodeLink(node.name), "name"],
    [
      "State",
      ({ name, maintenance }) => [
        nodeBadges(spots.get(name) ?? { state: maintenance, maintenance }),
        spots.get(name)?.held && h("span.badge.borrowed", {}, "held"),
      ],
    ],
    ["cpus", use("cpus"), "bars titled"],
    ["mem", use("mem"), "bars extra"],
    ["GPUs", (node) => devices(node.gpus)],
    ["Tasks", (node) => number(node.tasks), "number"],
    ["Attributes", (node) => h("span.muted.wraps", {}, traits(node)), "extra"],
  ]);
}
