// Resource hours by queue, role or user.

import { to } from "../address.js";
import { codeOf, messageOf } from "../api.js";
import { bar, legend } from "../parts/bars.js";
import { absolute, number, queueName, sentence } from "../parts/format.js";
import { card, empty, figure, heading, link, muted, prose, switcher, table } from "../parts/layout.js";
import { paged } from "../parts/pager.js";
import { lastDays, periodOf, periodPicker } from "../parts/period.js";

/** @import { View } from "../live.js" */
/** @import { ResourceHours, Usage } from "../types.js" */

const pageSize = 100;
const groupings = /** @type {const} */ (["queue", "role", "user"]);

/** @type {[resource: string, field: keyof ResourceHours, unit: string][]} */
const measures = [
  ["cpus", "cpuHours", "cpu hours"],
  ["mem", "memGibHours", "GiB hours"],
  ["gpus", "gpuHours", "GPU hours"],
];

/** @type {View} */
export async function usageView(visit) {
  const by = groupings.find((name) => name === visit.query.by) ?? "queue";
  const [resource = "cpus", field = "cpuHours", unit = "cpu hours"] = measures.find(([name]) => name === visit.query.resource) ?? [];
  const period = periodOf(visit.query.period ?? "");
  if (!period) {
    const advice = "Give the last days (30), a month (2026-11) or some dates (2026-11-03..2026-11-09).";
    return [heading("Usage"), periodPicker(lastDays(7)), card("", false, empty("There is no such period", advice))];
  }
  const request = { by: [by], since: new Date(period.since).toISOString(), until: new Date(period.until).toISOString() };
  // A date that is only half typed must not take its box away.
  const explain = (/** @type {unknown} */ error) => (codeOf(error) === "invalid_argument" ? messageOf(error) : Promise.reject(error));
  const report = await visit.seldom("usage", 10_000, () => visit.call("GetUsage", request).catch(explain));
  const switchers = [
    switcher(
      "by",
      by,
      groupings.map((name) => [name, `by ${name}`]),
    ),
    switcher(
      "resource",
      resource,
      measures.map(([name]) => [name, name]),
    ),
  ];
  const top = [heading("Usage", switchers), periodPicker(period)];
  if (typeof report === "string") return [top, card("", false, empty("There is no such period", sentence(report)))];
  if (!report) return [top, card("", false, muted("Adding up…"))];
  if (report.rows.length === 0)
    return [top, card("", false, empty("Nothing ran in this period", prose("`stint usage` tells the same in a terminal, and writes CSV.")))];

  const hours = (/** @type {ResourceHours | undefined} */ all) => all?.[field] ?? 0;
  const rows = report.rows.toSorted((a, b) => hours(b.used) - hours(a.used));
  /** @param {Usage} row */
  const parts = ({ used, borrowed }) => [
    { value: hours(used) - hours(borrowed), tone: "used", label: `${number(hours(used) - hours(borrowed))} within the guarantee` },
    { value: hours(borrowed), tone: "borrowed", label: `${number(hours(borrowed))} borrowed` },
  ];
  const [shown, pages] = paged(rows, pageSize);
  return [
    top,
    card(
      `${number(hours(report.total?.used))} ${unit}`,
      muted(`from ${absolute(report.since ?? "", "UTC")} to ${absolute(report.until ?? "", "UTC")}`),
      table(shown, (row) => row[by], [
        [
          { queue: "Queue", role: "Role", user: "User" }[by],
          (row) => link(to("jobs", { [by]: row[by] }), by === "queue" ? queueName(row.queue) : row[by]),
          "name",
        ],
        ["Share", (row) => bar(parts(row), hours(rows[0]?.used)), "bars wide"],
        ["Used", (row) => figure("", hours(row.used)), "number"],
        ["Borrowed", (row) => figure("", hours(row.borrowed), "borrowed"), "number"],
        ["Preempted", (row) => figure("", hours(row.preempted)), "number"],
        ["Preemptions", (row) => figure("", Number(row.preemptions)), "number extra"],
      ]),
      legend([
        ["used", "within guarantee"],
        ["borrowed", "borrowed"],
      ]),
    ),
    pages,
  ];
}
