// The room that is being kept for waiting jobs.

import { amounts, queueName } from "./format.js";
import { card, jobLink, muted, nodeLinks, table, when } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Hold } from "../types.js" */

/** They cost the scheduler a forecast each. @param {Visit} visit */
export const loadHolds = async (visit) => (await visit.seldom("holds", 4000, () => visit.call("ListHolds", {})))?.holds ?? [];

/** @type {(hold: Hold) => Child} */
const place = ({ nodes, ceiling }) => (nodes.length > 0 ? nodeLinks(nodes.map(({ node }) => node)) : `under ${ceiling}`);

/** @type {(holds: Hold[]) => Child} */
export const holdsCard = (holds) =>
  holds.length > 0 &&
  card(
    "Holds",
    muted("Room that is kept, as it frees, for a job that smaller ones would starve"),
    table(holds, (hold) => `${hold.pool} ${hold.job}`, [
      ["Job", (hold) => jobLink(hold.job), "name"],
      ["Queue", (hold) => queueName(hold.queue), "extra"],
      ["Needs", (hold) => amounts(hold.need), "titled"],
      ["Where", place, "wraps"],
      ["Room is free", (hold) => when(hold.expectedStart) || muted("unknown"), "titled"],
    ]),
  );
