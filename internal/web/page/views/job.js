// One job: its facts, its actions, and the tab that the address chooses.

import { to } from "../address.js";
import { h } from "../dom.js";
import { actionButtons } from "../parts/action.js";
import { amounts, brief, duration, number } from "../parts/format.js";
import { badge, card, facts, heading, jobLink, muted, queueLink, roleLink, when } from "../parts/layout.js";
import { specTable } from "../parts/spec.js";
import { jobActions } from "./job-actions.js";
import { logsTab } from "./job-logs.js";
import { statusTab } from "./job-status.js";
import { tasksTab } from "./job-tasks.js";
import { updatesTab } from "./job-updates.js";

/** @import { Child } from "../dom.js" */
/** @import { View, Visit } from "../live.js" */
/** @import { Job, JobSpec } from "../types.js" */

/**
 * @typedef {{job: Job, spec: JobSpec, owned: boolean}} Subject Those who own a job may steer it and see inside it.
 * @typedef {(visit: Visit, subject: Subject) => Promise<Child>} Tab
 */

/** @type {Tab} */
async function specTab(_visit, { spec, owned }) {
  return card(
    "Specification",
    !owned && muted("Its commands, environment and files are shown only to its role and its queue's administrators"),
    specTable(spec),
  );
}

/** @type {[name: string, title: string, Tab][]} */
const tabs = [
  ["", "Status", statusTab],
  ["tasks", "Tasks", tasksTab],
  ["logs", "Logs", logsTab],
  ["updates", "Updates", updatesTab],
  ["spec", "Specification", specTab],
];

/** @type {View} */
export async function jobView(visit) {
  const { job, spec, redacted } = await visit.call("GetJob", { job: visit.name });
  if (!job || !spec) return undefined;
  const [current = "", , tab = statusTab] = tabs.find(([name]) => name === visit.query.tab) ?? [];
  const content = await tab(visit, { job, spec, owned: !redacted });
  const [role = ""] = job.job.split("/");
  const buttons = redacted ? muted(`Read only: you are not a member of ${role}`) : actionButtons(visit, jobActions(job, spec));
  const links = tabs.map(([name, title]) =>
    h("a", { href: to(`jobs/${job.job}`, { tab: name }), "aria-current": name === current && "true" }, title),
  );
  return [
    heading([job.job, badge(job.state), job.held && badge("held")], buttons),
    facts([
      ["Title", job.title],
      ["Kind", [job.kind, spec.gang && ", a gang"]],
      ["User", job.user],
      ["Role", roleLink(role)],
      ["Queue", queueLink(job.queue, spec.pool)],
      ["Pool", spec.pool],
      ["Reservation", spec.reservation],
      ["Tier", job.tier],
      ["Priority", job.priority !== 0 && String(job.priority)],
      ["Nice", spec.nice > 0 && String(spec.nice)],
      ["Instances", [number(job.instances), spec.everyNode && ", one on each node", spec.indices && muted(` (${brief(spec.indices)})`)]],
      ["At most", spec.maxRunning > 0 && `${number(spec.maxRunning)} at once`],
      job.groups.length > 0 ? ["Groups", groupsOf(job)] : ["Each task", amounts(job.resources)],
      ["Time limit", Number.parseFloat(spec.timeLimit ?? "") > 0 && duration(1000 * Number.parseFloat(spec.timeLimit ?? ""))],
      ["After", comesAfter(spec)],
      ["Not before", when(spec.begin)],
      ["Version", String(job.version)],
      ["Submitted", job.kind !== "cron" && when(job.created)],
      ["Ended", when(job.ended)],
    ]),
    h("nav.tabs", { "aria-label": "job" }, links),
    h("div", { key: current }, content),
  ];
}

/** @type {(job: Job) => Child} */
const groupsOf = ({ groups }) =>
  groups.map(({ name, instances, resources }) => h("div", {}, `${name} (${instances})`, muted(` ${amounts(resources)}`)));

/** @type {(spec: JobSpec) => Child} */
function comesAfter({ after, dependencies }) {
  const all = [...after.map((job) => ({ job, when: "" })), ...dependencies];
  return all.length > 0 && all.map(({ job, when: condition }, i) => [i > 0 && ", ", jobLink(job), condition && muted(` (${condition})`)]);
}
