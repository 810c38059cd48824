// How a job stands: why it waits, its instances, and when it fires.

import { changed, to } from "../address.js";
import { h } from "../dom.js";
import { jobBar, jobParts, legend } from "../parts/bars.js";
import { absolute, amount, count, number, sentence, toneOf, words } from "../parts/format.js";
import { gridOf } from "../parts/grid.js";
import { badge, card, empty, expectedStart, facts, link, muted, prose, table, when } from "../parts/layout.js";
import { volumesCard } from "../parts/volumes.js";
import { updateCard } from "./job-updates.js";

/** @import { Child } from "../dom.js" */
/** @import { Cause, CronJob, Explanation, GetInstanceGridResponse, Job } from "../types.js" */

/** How many instances GetInstanceGrid looks at. */
const gridInstances = 10_000;

/** @type {import("./job.js").Tab} */
export async function statusTab(visit, subject) {
  const { job } = subject;
  const first = Math.min(Math.max(Math.floor(Number(visit.query.first)) || 0, 0), 1_000_000);
  const [grid, why, cron, update, volumes] = await Promise.all([
    visit.call("GetInstanceGrid", { job: job.job, first }),
    visit.seldom(`why ${job.state} ${Object.keys(job.tasks)}`, 2000, () => visit.call("ExplainJob", { job: job.job })),
    job.kind === "cron" ? visit.call("ListCronJobs", { job: job.job, next: 3 }) : undefined,
    job.update !== "0" ? visit.call("GetUpdate", { job: job.job }) : undefined,
    volumesCard(visit, { within: job.job }),
  ]);
  const explanation = why?.explanation;
  return [
    explanation && explanation.causes.length > 0 && whyCard(explanation),
    update?.update && updateCard(visit, subject, update.update, h("p", {}, link(to(`jobs/${job.job}`, { tab: "updates" }), "What it changes"))),
    instancesCard(job, grid, first, explanation),
    cron?.cronJobs.map(cronCard),
    volumes,
  ];
}

/** @type {(why: Explanation) => Child} */
function whyCard(why) {
  const { job, waiting, placed, causes } = why;
  const aside = [muted(`${number(waiting)} of ${count(waiting + placed, "task")}`), link(to("timeline", { job }), "See it on the timeline")];
  return card(
    "Why it waits",
    aside,
    why.expectedStart && h("p", {}, h("strong", {}, expectedStart(why))),
    h("ul.list.why", {}, causes.map(causeItem)),
  );
}

/** @type {(cause: Cause) => Child} */
function causeItem({ kind, tasks, message, remedy, shortfalls, nodes }) {
  return h(
    "li",
    {},
    h("p", {}, h("span.badge.waiting", {}, `${kind} · ${count(tasks, "task")}`), prose(sentence(message))),
    shortfalls.length > 0 &&
      table(shortfalls, (short) => short.resource, [
        ["Resource", (short) => short.resource],
        ["Asks", (short) => amount(short.resource, short.asked), "number"],
        ["In use", (short) => amount(short.resource, short.used), "number"],
        ["Allowed", (short) => amount(short.resource, short.allowed), "number"],
      ]),
    nodes.length > 0 && h("p.muted", {}, nodes.map((group) => `${count(group.count, "node")}: ${group.reason}`).join(" · ")),
    remedy && h("p", {}, h("strong", {}, "To free it: "), prose(remedy), "."),
  );
}

/** @type {(job: Job, grid: GetInstanceGridResponse, first: number, why: Explanation | undefined) => Child} */
function instancesCard(job, { spans, next }, first, why) {
  const cells = spans.flatMap((span) => Array.from({ length: span.count }, (_, i) => ({ ...span, instance: span.first + i })));
  const whole = jobParts(job).map((part) => part.label);
  if (cells.length === 0)
    return card("Instances", false, empty(first > 0 ? "No instances from here on" : "No instances", why && sentence(why.summary)));

  const isOld = (/** @type {number} */ version) => version !== 0 && version !== job.version;
  const mixed = spans.some((span) => isOld(span.version));
  const describe = (/** @type {{state: string, version: number}} */ { state, version }) =>
    `${words(state) || "without a task"}${mixed && version ? `, version ${version}` : ""}`;
  /** @type {Map<string, {tone: string, total: number}>} */
  const kinds = new Map();
  for (const span of spans) {
    const total = (kinds.get(describe(span))?.total ?? 0) + span.count;
    kinds.set(describe(span), { tone: `${toneOf(span.state)}${isOld(span.version) ? " hollow" : ""}`, total });
  }
  const at = (/** @type {number} */ i) => cells[i] ?? { state: "", version: 0, instance: 0 };
  const grid = gridOf({
    name: "Instances",
    count: cells.length,
    largest: [40, 40],
    cell: (i) => {
      const { state, version, instance } = at(i);
      return { tone: toneOf(state), fill: isOld(version) ? 0 : 1, outline: isOld(version) ? toneOf(state) : undefined, label: String(instance) };
    },
    describe: (i) => `Instance ${at(i).instance}: ${describe(at(i))}`,
    href: (i) => to(`jobs/${job.job}`, { tab: "tasks", instance: String(at(i).instance) }),
  });
  const paged = first > 0 || next > 0;
  const pages = paged && [
    muted(`${number(at(0).instance)} to ${number(at(cells.length - 1).instance)}`),
    first > 0 && link(changed({ first: String(Math.max(0, first - gridInstances)) }), "Earlier"),
    next > 0 && link(changed({ first: String(next) }), "Later"),
  ];
  return card(
    "Instances",
    pages,
    paged && h("div.whole", {}, jobBar(job), h("small.muted", {}, `In all: ${whole.join(", ")}`)),
    grid,
    legend([...kinds].sort().map(([label, { tone, total }]) => [tone, `${number(total)} ${label}`])),
    job.message && h("p", {}, sentence(job.message)),
  );
}

/** @type {(cron: CronJob) => Child} */
function cronCard({ schedule, timeZone, onOverlap, next, firings }) {
  const past = table([...firings.entries()], ([i]) => String(i), [
    ["Due", ([, { due }]) => due && absolute(due, timeZone), "wraps"],
    ["Outcome", ([, { outcome }]) => badge(outcome)],
    ["Details", ([, { manual, message }]) => h("span.muted.wraps", {}, [manual && "run by hand", message].filter(Boolean).join(" · ")), "wide"],
  ]);
  return card(
    "Firings",
    false,
    facts([
      ["Schedule", schedule && next.length > 0 ? [h("code", {}, schedule), ` in ${timeZone}`] : "stopped"],
      ["On overlap", onOverlap],
      ["Next", next.length > 0 && next.map((time) => h("div", {}, absolute(time, timeZone), muted(" · ", when(time))))],
    ]),
    firings.length > 0 ? past : h("p.muted", {}, "It has not fired yet."),
  );
}
