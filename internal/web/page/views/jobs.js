// The list of jobs.

import { to } from "../address.js";
import { gather } from "../api.js";
import { h } from "../dom.js";
import { jobBar, jobParts } from "../parts/bars.js";
import { amounts, count, words } from "../parts/format.js";
import { frameworksCard } from "../parts/frameworks.js";
import {
  badge,
  card,
  chip,
  empty,
  heading,
  jobLink,
  link,
  menu,
  muted,
  prose,
  queueLink,
  searchBox,
  switcher,
  table,
  when,
} from "../parts/layout.js";
import { pager, pageToken } from "../parts/pager.js";

/** @import { Child } from "../dom.js" */
/** @import { View } from "../live.js" */
/** @import { Job } from "../types.js" */

const pageSize = 100;
const activeStates = ["PENDING", "RUNNING", "SCHEDULED", "STOPPING"];
const states = [...activeStates, "SUCCEEDED", "FAILED", "KILLED", "CANCELLED"];

/** @type {(values: string[], label: (value: string) => string) => [string, string][]} */
const choices = (values, label) => values.map((value) => [value, label(value)]);

/** @type {View} */
export async function jobsView(visit) {
  const { search, state = "", kind, queue, role, user, environment } = visit.query;
  const wanted = state === "active" ? activeStates : state === "waiting" ? [] : [state];
  const filter = { search, kind, queue, role, user, environment, states: wanted, waiting: state === "waiting" };
  const [{ items, next }, tree, roles, frameworks] = await Promise.all([
    gather(pageSize, pageToken(), (more) => visit.call("ListJobs", { ...filter, ...more }).then((r) => [r.jobs, r.nextPageToken])),
    visit.seldom("queues", 60_000, () => visit.call("GetQueueTree", {})),
    visit.seldom("roles", 60_000, () => visit.call("ListRoles", {})),
    frameworksCard(visit),
  ]);
  const filters = h(
    "div.filters",
    {},
    searchBox("search", "Search jobs"),
    menu("state", [["", "Any state"], ["active", "not ended"], ["waiting", "with waiting tasks"], ...choices(states, words)]),
    menu("kind", [["", "Any kind"], ...choices(["service", "batch", "cron"], String)]),
    menu("queue", [["", "Any queue"], ...choices(tree?.queues.slice(1).map(({ path }) => path) ?? [], String)]),
    menu("role", [["", "Any role"], ...choices(roles?.roles.map((one) => one.role) ?? [], String)]),
    chip("user"),
    chip("environment"),
  );
  return [
    heading(
      "Jobs",
      switcher("user", user ?? "", [
        ["", "All jobs"],
        [visit.identity.user, "My jobs"],
      ]),
    ),
    filters,
    card("", false, items.length > 0 ? jobTable(items) : none(Object.keys(visit.query).length > 0, next)),
    pager(next),
    frameworks,
  ];
}

/** @type {(filtered: boolean, next: string) => Child} */
function none(filtered, next) {
  if (next) return empty("No match so far", "There are more jobs than one search reads. Go on with the next page, or choose a role.");
  if (filtered) return empty("No job matches", link(to("jobs"), "Clear the filters"));
  return empty("No jobs yet", prose("Try `stint run -- echo hello`, or write a job with `stint init` and submit it with `stint apply`."));
}

/** @type {(jobs: Job[]) => Child} */
function jobTable(jobs) {
  const counts = (/** @type {Job} */ job) => jobParts(job).map((part) => part.label);
  return table(jobs, (job) => job.job, [
    ["Job", (job) => [jobLink(job.job), job.title && h("small.muted", {}, job.title)], "name long"],
    ["State", (job) => [badge(job.state), job.held && badge("held"), job.update !== "0" && h("span.badge.moving", {}, "updating")], "badges"],
    ["Instances", (job) => [jobBar(job), h("small.muted", {}, counts(job).join(", "))], "bars"],
    ["Kind", (job) => [job.kind, job.tier !== "preemptible" && h("small.muted", {}, job.tier)], "extra"],
    ["Queue", (job) => queueLink(job.queue), "extra"],
    ["Each task", (job) => muted(job.groups.length > 1 ? count(job.groups.length, "group") : amounts(job.resources)), "extra"],
    ["User", (job) => link(to("jobs", { user: job.user }), job.user), "wraps extra"],
    ["Submitted", (job) => when(job.created), "number extra"],
  ]);
}
