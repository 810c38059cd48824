// Roles with their quota, and one role.

import { to } from "../address.js";
import { bar, legend } from "../parts/bars.js";
import { amount, resourcesOf, sum } from "../parts/format.js";
import { card, empty, facts, figure, heading, link, muted, prose, resourceSwitcher, roleLink, table } from "../parts/layout.js";
import { pager, pageToken } from "../parts/pager.js";
import { plots } from "../parts/plot.js";
import { volumesCard } from "../parts/volumes.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { QuotaUse, Role } from "../types.js" */

/** @type {[field: keyof QuotaUse, title: string, tone: string][]} */
const classes = [
  ["prodShared", "Production, shared", "series0"],
  ["prodDedicated", "Production, dedicated", "series3"],
  ["nonProdShared", "Other, shared", "series1"],
  ["nonProdDedicated", "Other, dedicated", "series5"],
];

/** A quota that leaves one of these out allows none of it. Any other it does not bound. */
const alwaysInQuota = ["cpus", "mem", "disk"];

const key = legend([...classes.map(([, title, tone]) => /** @type {[string, string]} */ ([tone, title.toLowerCase()])), ["tick", "quota"]]);
const note = muted("Use includes waiting tasks. Only shared production counts against quota");

/** @param {Role} role */
const setsOf = (role) => [role.quota, role.limit, ...classes.map(([field]) => role.used?.[field] ?? {})];

/** @type {(role: Role, resource: string) => number} */
const reach = (role, resource) => 1.05 * Math.max(role.quota[resource] ?? 0, sum(classes.map(([field]) => role.used?.[field][resource] ?? 0)));

/**
 * @template Row
 * @param {(row: Row) => [role: Role, resource: string, scale: number]} pick
 * @returns {[string, (row: Row) => Child, string][]}
 */
function columns(pick) {
  /** @type {(role: Role, resource: string, scale: number) => Child} */
  const useBar = (role, resource, scale) => {
    const parts = classes.map(([field, title, tone]) => {
      const value = role.used?.[field][resource] ?? 0;
      return { value, tone, label: `${title}: ${amount(resource, value)}` };
    });
    return bar(parts, scale, { mark: role.quota[resource] });
  };
  /** @type {(title: string, set: (role: Role) => Record<string, number> | undefined, unlimited?: (resource: string) => boolean) => [string, (row: Row) => Child, string]} */
  const column = (title, set, unlimited) => [
    title,
    (row) => {
      const [role, resource] = pick(row);
      const value = set(role)?.[resource];
      return value === undefined && unlimited?.(resource) ? muted("unlimited") : figure(resource, value);
    },
    "number",
  ];
  return [
    ["Use", (row) => useBar(...pick(row)), "bars"],
    column(
      "Quota",
      (role) => role.quota,
      (resource) => !alwaysInQuota.includes(resource),
    ),
    ...classes.map(([field, title]) => column(title, (role) => role.used?.[field])),
    column("On nodes", (role) => role.running),
    column(
      "Limit",
      (role) => role.limit,
      () => true,
    ),
  ];
}

/** @type {View} */
export async function rolesView(visit) {
  const { roles, nextPageToken } = await visit.call("ListRoles", { pageSize: 100, pageToken: pageToken() });
  const [resource, switcher] = resourceSwitcher(resourcesOf(roles.flatMap(setsOf)));
  const scale = Math.max(0, ...roles.map((role) => reach(role, resource)));
  const rows = table(roles, (role) => role.role, [
    ["Role", ({ role }) => roleLink(role), "name"],
    ...columns((/** @type {Role} */ role) => [role, resource, scale]),
  ]);
  const none = empty("No roles yet", prose("A role appears with its first job, or with `stint quota set ROLE cpus:8`."));
  return [heading("Roles", switcher), card("Quota and use", note, roles.length > 0 ? [rows, key] : none), pager(nextPageToken)];
}

/** @type {View} */
export async function roleView(visit) {
  const [{ role }, recent, volumes] = await Promise.all([
    visit.call("GetRole", { role: visit.name }),
    visit.seldom("recent", 5000, () => visit.call("GetRecentUse", { role: visit.name })),
    volumesCard(visit, { within: visit.name }),
  ]);
  if (!role) return undefined;
  const resources = resourcesOf(setsOf(role));
  const rows = table(resources, (resource) => resource, [
    ["Resource", (resource) => resource],
    ...columns((/** @type {string} */ resource) => [role, resource, reach(role, resource)]),
  ]);
  const none = empty("No quota and no use", prose(`Production work needs quota: \`stint quota set ${role.role} cpus:8\`.`));
  return [
    heading(role.role),
    facts([
      ["Members", role.members.join(", ") || muted("only administrators")],
      ["Account", role.account],
      ["Jobs", link(to("jobs", { role: role.role }), "All of this role")],
    ]),
    card("Quota and use", note, resources.length > 0 ? [rows, key] : none),
    volumes,
    resources.length > 0 &&
      card(
        "Recent use",
        legend([
          ["used", "on nodes"],
          ["demand", "demand"],
        ]),
        plots(recent?.samples, resources),
      ),
  ];
}
