// The volumes of a job, a role or a node.

import { amount } from "./format.js";
import { badge, card, muted, nodeLink, table } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { ListVolumesRequest } from "../types.js" */

const listed = 100;

/** @type {(visit: Visit, filter: ListVolumesRequest) => Promise<Child>} */
export async function volumesCard(visit, filter) {
  const { volumes = [], nextPageToken } =
    (await visit.seldom("volumes", 3000, () => visit.call("ListVolumes", { ...filter, pageSize: listed }))) ?? {};
  return (
    volumes.length > 0 &&
    card(
      "Volumes",
      nextPageToken && muted(`The first ${listed}; stint volume list has all`),
      table(volumes, ({ name, node }) => `${name} ${node}`, [
        ["Volume", ({ name }) => name, "name"],
        ["Node", ({ node }) => nodeLink(node), "name"],
        ["Size", ({ size }) => amount("disk", size), "number"],
        ["Status", ({ status }) => badge(status)],
        ["Task", ({ task }) => muted(task), "extra"],
      ]),
    )
  );
}
