// The Mesos frameworks that are registered. The API calls them drivers.

import { to } from "../address.js";
import { h } from "../dom.js";
import { card, link, muted, roleLink, table, when } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Driver } from "../types.js" */

/** @type {(driver: Driver) => Child} */
const presence = ({ attached }) => (attached ? h("span.badge.good", {}, "connected") : h("span.badge.bad", {}, "disconnected"));

/** @type {(visit: Visit) => Promise<Child>} */
export async function frameworksCard(visit) {
  const listed = await visit.seldom("frameworks", 3000, () => visit.call("ListDrivers", { kind: "mesos" }));
  const frameworks = listed?.drivers.filter(({ ended }) => !ended) ?? [];
  return (
    frameworks.length > 0 &&
    card(
      "Frameworks",
      muted("Each of a Mesos framework's tasks is a job"),
      table(frameworks, ({ id }) => id, [
        ["Framework", ({ id, title }) => [link(to("jobs", { environment: id }), title || id), title && h("small.muted", {}, id)], "name"],
        ["State", presence],
        ["Roles", ({ roles }) => roles.map((role, i) => [i > 0 && ", ", roleLink(role)]), "wraps"],
        ["User", ({ user }) => user, "wraps"],
        ["Registered", ({ created }) => when(created), "number extra"],
      ]),
    )
  );
}
