// What an action would do.

import { h } from "../dom.js";
import { amounts, brief, count, sentence, sum } from "./format.js";
import { prose } from "./layout.js";
import { changeTable } from "./spec.js";

/** @import { Child } from "../dom.js" */
/** @import { PlanActionResponse, PlannedInstances } from "../types.js" */

const listed = 8;

/** @type {Record<string, string>} */
const effects = {
  start: "Starts",
  replace: "Replaces",
  stop: "Stops",
  hold: "Holds",
  release: "Releases",
  leave: "Takes off the node",
  strand: "Cannot move",
  stay: "Leaves unchanged",
};

/** @type {(names: string[]) => string} */
const some = (names) => brief([...new Set(names)].join(", "));

/** @type {(planned: PlannedInstances, subject?: string) => Child} */
function instancesLine({ job, effect, instances, count: total }, subject) {
  const line = `${effects[effect]} ${count(total, "instance")}${job === subject ? "" : ` of ${job}`}: ${brief(instances)}`;
  if (effect !== "strand") return h("strong", {}, line);
  return [h("strong.refusal", {}, line), ". Its volumes are here. If the drain stops it, it is down until the node returns."];
}

/** @type {(response: PlanActionResponse) => Child} */
export function planOf({ plan, instances }) {
  const { changes = [], quotas = [], placements = [], victims = [], waiting = [], warnings = [] } = plan ?? {};
  const fields = changes.flatMap((change) => change.fields);
  const lines = [
    ...instances.slice(0, listed).map((planned) => instancesLine(planned, changes[0]?.name)),
    instances.length > listed && "And those of more jobs.",
    placements.length > 0 && `Places ${count(sum(placements.map(({ tasks }) => tasks)), "task")} on ${some(placements.map(({ node }) => node))}.`,
    victims.length > 0 && h("strong.refusal", {}, `Preempts ${count(victims.length, "task")} of ${some(victims.map(({ job }) => job))}.`),
    ...waiting.map(({ summary }) => prose(sentence(`afterwards, ${summary}`))),
    ...quotas
      .filter(({ before, after }) => amounts(before) !== amounts(after))
      .map(({ role, after }) => `Role ${role} then uses ${amounts(after) || "nothing"} of its quota.`),
    ...warnings.map((warning) => prose(sentence(warning))),
  ].filter(Boolean);
  return [
    fields.length > 0 && changeTable(fields),
    h(
      "ul.list",
      {},
      (lines.length > 0 ? lines : ["No task starts or stops now."]).map((line) => h("li", {}, line)),
    ),
  ];
}
