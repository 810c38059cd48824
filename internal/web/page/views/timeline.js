// Nodes against time: what runs, what is held or booked, and when waiting work is expected to start.

import { changed } from "../address.js";
import { h } from "../dom.js";
import { legend } from "../parts/bars.js";
import { absolute, amount, count, number, resourcesOf, sentence, zoneName } from "../parts/format.js";
import { along, extent, lane, tonesOf } from "../parts/lane.js";
import {
  card,
  chip,
  empty,
  expectedStart,
  heading,
  jobLink,
  link,
  muted,
  nodeBadges,
  nodeLink,
  prose,
  resourceSwitcher,
  searchBox,
  switcher,
} from "../parts/layout.js";
import { pager, pageToken } from "../parts/pager.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { Chart, Period } from "../parts/lane.js" */
/** @import { Explanation, NodeTimeline } from "../types.js" */

const pageSize = 25;
const namedInLegend = 14;
const hour = 3_600_000;

/** @type {[hours: number, label: string, hoursBetweenTicks: number][]} */
const spans = [
  [1, "1 hour", 0.25],
  [4, "4 hours", 1],
  [24, "day", 6],
  [168, "week", 24],
];

const key = legend([
  ["idle", "running"],
  ["idle expected", "expected"],
  ["held", "held for a waiting job"],
  ["booked", "booked"],
  ["room", "free"],
  ["closed", "takes no task"],
]);

/** @type {View} */
export async function timelineView(visit) {
  const { search, job = "" } = visit.query;
  const [hours = 4, , step = 1] = spans.find(([choice]) => String(choice) === visit.query.hours) ?? [];
  const status = await visit.call("GetStatus", {});
  if (status.nodes === 0) return [heading("Timeline"), card("", false, empty("No node has joined", prose("Start one with `stint agent`.")))];
  const [resource, resources] = resourceSwitcher(resourcesOf([status.capacity]));
  const request = { span: `${hours * 3600}s`, resource, search, job, pageSize, pageToken: pageToken() };
  const timeline = await visit.seldom("timeline", 5000, () => visit.call("GetTimeline", request));
  const choices = spans.map(([choice, label]) => /** @type {[string, string]} */ ([String(choice), label]));
  const top = [
    heading("Timeline", switcher("hours", String(hours), choices), resources),
    h("div.filters", {}, searchBox("search", "Search by name, pool or attribute"), chip("job")),
  ];
  if (!timeline) return [top, card("", false, muted("Looking ahead…"))];

  const { now = "", foreseenUntil, nodes, waiting, waitingJobs, nextPageToken } = timeline;
  const period = { from: Date.parse(now), to: Date.parse(now) + hours * hour };
  const drawn = nodes.flatMap(({ stays }) => stays.filter(({ kind }) => kind !== "booked").map(({ name }) => name));
  const tones = tonesOf(drawn);
  const chart = { resource, period, focus: job, tones };
  const jobs = tones.size <= namedInLegend && legend([...tones].map(([name, tone]) => [tone, jobLink(name)]));
  const framed = (/** @type {Child} */ rows) => h("div.timeline", {}, axis(period, step * hour), rows);
  const shortSighted = foreseenUntil
    ? Date.parse(foreseenUntil) < period.to - 1000 && `Too much happens to look further than ${absolute(foreseenUntil)}.`
    : "The cluster is too large or too busy to look ahead now, so tasks are shown to run to their time limits.";
  return [
    top,
    waiting.length > 0 &&
      card(
        "Waiting",
        waitingJobs > waiting.length && muted(`The ${waiting.length} of ${number(waitingJobs)} jobs that have waited longest`),
        framed(waiting.map((why) => waitingRow(why, chart))),
      ),
    card(
      "Nodes",
      muted(`If tasks run as long as their like have, and nothing new arrives. Times are in ${zoneName()}`),
      shortSighted && h("p.refusal", {}, shortSighted),
      nodes.length > 0 ? [framed(nodes.map((node) => nodeRow(node, chart))), key, jobs] : empty("No node matches"),
    ),
    pager(nextPageToken),
  ];
}

/** Ticks stand at round local times. @type {(period: Period, step: number) => Child} */
function axis(period, step) {
  const offset = new Date(period.from).getTimezoneOffset() * 60_000;
  const first = Math.ceil((period.from - offset) / step) * step + offset;
  const times = Array.from({ length: Math.ceil((period.to - first) / step) }, (_, i) => first + i * step);
  const format = new Intl.DateTimeFormat(
    undefined,
    step < 24 * hour ? { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } : { weekday: "short" },
  );
  const ticks = times.map((time) => {
    const at = along(time, period);
    return at > 10 && h("span.moment", { style: { left: `${at}%` } }, at < 88 && format.format(time));
  });
  return h("div.ticks", { "aria-hidden": "true" }, h("span.moment", {}, "now"), ticks);
}

/** @type {(node: NodeTimeline, chart: Chart) => Child} */
const nodeRow = (node, chart) =>
  h(
    "div.row",
    { key: node.node },
    h(
      "div",
      {},
      nodeLink(node.node),
      h("small.muted", {}, `${amount(chart.resource, node.capacity)} ${chart.resource}`),
      node.state !== "IN_SERVICE" && nodeBadges(node),
    ),
    lane(node, chart),
  );

/** @type {(why: Explanation, chart: Chart) => Child} */
function waitingRow(why, { period, focus, tones }) {
  const { job, waiting, causes, summary } = why;
  const timeOf = (/** @type {string | undefined} */ time) => (time ? Date.parse(time) : Number.POSITIVE_INFINITY);
  const [start, earliest, latest] = [timeOf(why.expectedStart), timeOf(why.earliestStart), timeOf(why.latestStart ?? why.expectedStart)];
  return h(
    "div.row",
    { key: job },
    h("div", {}, jobLink(job), h("small.muted", {}, count(waiting, "task"), job !== focus && [" · ", link(changed({ job }), "its nodes")])),
    h(
      "div",
      {},
      h(
        "div.wait",
        {},
        h("span.waiting", { style: extent({ from: period.from, to: start }, period) }),
        earliest < latest && h("span.range", { style: extent({ from: earliest, to: latest }, period) }),
        start < period.to && h("span.start", { class: tones.get(job) ?? "series7", style: { left: `${along(start, period)}%` } }),
      ),
      h("small", {}, prose(sentence(causes[0]?.message ?? summary)), " ", muted(expectedStart(why) || "No start is expected in this time.")),
    ),
  );
}
