// One job: its facts, its actions, and the tab that the address chooses.

import { to } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { actionButton } from "../parts/dialog.js";
import { amounts, number } from "../parts/format.js";
import { badge, card, facts, heading, link, muted, queueLink, when } from "../parts/layout.js";
import { specTable } from "../parts/spec.js";
import { statusTab } from "./job-status.js";
import { logsTab, tasksTab } from "./job-tasks.js";
import { updatesTab } from "./job-updates.js";

/** @import { Child } from "../dom.js" */
/** @import { View, Visit } from "../live.js" */
/** @import { Action } from "../parts/dialog.js" */
/** @import { Job, JobSpec } from "../types.js" */

/**
 * @typedef {{job: Job, spec?: JobSpec, owned: boolean}} Subject Those who own a job may steer it and see inside it.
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
  if (!job) return undefined;
  const [current = "", , tab = statusTab] = tabs.find(([name]) => name === visit.query.tab) ?? [];
  const content = await tab(visit, { job, spec, owned: !redacted });
  const [role = ""] = job.job.split("/");
  const buttons = redacted ? muted(`Read only: you are not a member of ${role}`) : actions(job).map((action) => actionButton(visit, action));
  const links = tabs.map(([name, title]) =>
    h("a", { href: to(`jobs/${job.job}`, { tab: name }), "aria-current": name === current && "true" }, title),
  );
  return [
    heading([job.job, badge(job.state)], buttons),
    facts([
      ["Kind", job.kind],
      ["Role", link(to(`roles/${role}`), role)],
      ["Queue", queueLink(job.queue, spec?.pool)],
      ["Tier", job.tier],
      ["Priority", job.priority !== 0 && String(job.priority)],
      ["Instances", number(job.instances)],
      ["Each task", amounts(job.resources)],
      ["Version", String(job.version)],
      ["Submitted", [when(job.created), job.user && ` by ${job.user}`]],
      ["Ended", when(job.ended)],
    ]),
    h("nav.tabs", { "aria-label": "job" }, links),
    h("div", { key: current }, content),
  ];
}

/** @type {(job: Job) => Action[]} */
function actions({ job, kind, ended, instances: size }) {
  const some = { label: "Instances, such as 0-2,7. Leave it empty for the whole job.", input: {} };
  /** @type {(Action | false)[]} */
  const all = [
    kind === "cron" &&
      !ended && {
        verb: "Run now",
        subject: job,
        effect: "It fires out of turn. Its overlap policy decides what becomes of a run that is going on.",
        run: (requestId) => call("RunCronJob", { requestId, job }),
      },
    !ended && {
      verb: "Scale",
      subject: job,
      effect: "New instances get the present version. The highest are stopped first.",
      field: { label: "Instances", input: { type: "number", min: 0, max: 1_000_000, required: true, value: String(size) } },
      run: (requestId, value) => call("ScaleJob", { requestId, job, instances: Number(value) }),
    },
    {
      verb: ended ? "Run again" : "Restart",
      subject: job,
      effect: ended
        ? "Its instances that did not succeed run again, or all of them if all did."
        : "Its tasks are replaced, as fast as its availability allows.",
      field: ended ? undefined : some,
      run: (requestId, instances) => call("RestartJob", { requestId, job, instances }),
    },
    !ended && {
      verb: "Kill",
      subject: job,
      grave: true,
      effect: "Its tasks are stopped and not replaced.",
      field: some,
      run: (requestId, instances) => call("KillJob", { requestId, job, instances }),
    },
  ];
  return all.filter((action) => action !== false);
}
