// What a job's owners can do to it.

import { change } from "../parts/action.js";

/** @import { Action } from "../parts/action.js" */
/** @import { Job, JobSpec } from "../types.js" */

/** @typedef {(Action | false | undefined)[]} Actions */

const some = [{ name: "instances", label: "Instances, such as 0-2,7. Leave it empty for all." }];

/** @type {(job: Job, spec: JobSpec) => Actions} */
export function jobActions(job, spec) {
  if (job.kind === "cron") return [...runActions(job, spec), ...steering(job, spec), scheduleAction(job, spec)];
  if (job.ended) return againActions(job, spec);
  return [
    ...steering(job, spec),
    {
      verb: "Restart",
      subject: job.job,
      effect: "Its tasks are replaced, as fast as its availability allows. Instances that have succeeded run again only if they are named.",
      fields: some,
      change: ({ instances }) => change("RestartJob", { job: job.job, instances }),
    },
    {
      verb: "Kill",
      subject: job.job,
      grave: true,
      effect: "Its tasks are stopped and not replaced.",
      fields: some,
      change: ({ instances }) => change("KillJob", { job: job.job, instances }),
    },
  ];
}

/** @type {(job: Job, spec: JobSpec) => Actions} */
function againActions({ job, kind, state, succeeded }, { gang }) {
  /** @type {(verb: string, all: boolean, effect: string) => Action} */
  const again = (verb, all, effect) => ({ verb, subject: job, effect, change: () => change("RestartJob", { job, all }) });
  if (kind === "service") return [again("Run again", false, "All its instances start again.")];
  const repeats = state === "SUCCEEDED" || succeeded > 0;
  return [
    state !== "SUCCEEDED" && !(gang && repeats) && again("Run again", false, "The instances that did not succeed run again."),
    repeats && again("Run all again", true, "Every instance runs again, also those that succeeded."),
  ];
}

/** @type {(job: Job, spec: JobSpec) => Actions} */
const runActions = ({ job, state }, { schedule }) => [
  schedule !== "" &&
    ["SCHEDULED", "PENDING", "RUNNING"].includes(state) && {
      verb: "Run now",
      subject: job,
      effect: "It fires out of turn. Its overlap policy decides what becomes of a run that is going on.",
      change: () => change("RunCronJob", { job }),
    },
  ["PENDING", "RUNNING"].includes(state) && {
    verb: "Stop this run",
    subject: job,
    grave: true,
    effect: "The tasks of the present run are stopped. The schedule stays as it is.",
    change: () => change("KillJob", { job, onlyRun: true }),
  },
];

/** @type {(job: Job, spec: JobSpec) => Action} */
function scheduleAction({ job, ended }, { schedule }) {
  if (schedule && !ended) {
    const effect = "It fires no more. A run that is going on is left to finish.";
    return { verb: "Stop the schedule", subject: job, grave: true, effect, change: () => change("UnscheduleCronJob", { job }) };
  }
  return {
    verb: "Resume the schedule",
    subject: job,
    effect: "It fires again from its next due time. No run starts now.",
    // A job that was killed still has its schedule. One that was unscheduled had it a version ago.
    change: () => change(schedule ? "RestartJob" : "RestoreVersion", { job }),
  };
}

/** @type {(job: Job, spec: JobSpec) => Actions} */
function steering(whole, spec) {
  const { job, kind, held, tasks, groups, instances: size } = whole;
  if (whole.ended || (kind === "cron" && !spec.schedule)) return [];
  /** @type {(verb: string, name: "HoldJob" | "ReleaseJob", effect: string) => Action | false} */
  const holding = (verb, name, effect) =>
    kind !== "service" && { verb, subject: job, effect, fields: some, change: ({ instances }) => change(name, { job, instances }) };
  return [
    // Some instances of a job that is held may have been released.
    (!held || !!tasks.PENDING) && holding("Hold", "HoldJob", "No task starts until it is released. Those that have a node go on."),
    (held || !!tasks.THROTTLED) && holding("Release", "ReleaseJob", "Tasks that are held may start again."),
    editAction(whole, spec),
    !(groups.length > 1 || spec.indices || spec.everyNode) && {
      verb: "Scale",
      subject: job,
      effect: "New instances get the present version. The highest are stopped first.",
      fields: [{ name: "instances", label: "Instances", input: { type: "number", min: 0, max: 1_000_000, required: true, value: String(size) } }],
      change: ({ instances = size }) => change("ScaleJob", { job, instances: Number(instances) }),
    },
  ];
}

/** @type {(job: Job, spec: JobSpec) => Action} */
function editAction({ job, kind, queue, priority }, { timeLimit, maxRunning, nice }) {
  /** @type {(name: string, label: string, value: number) => NonNullable<Action["fields"]>[number]} */
  const optional = (name, label, value) => ({
    name,
    label,
    input: { type: "number", min: 0, step: name === "minutes" ? "any" : 1, placeholder: "none", value: value ? String(value) : "" },
  });
  const ofRuns = [
    optional("minutes", "Time limit in minutes", Number.parseFloat(timeLimit ?? "0") / 60),
    optional("maxRunning", "Most that run at once", maxRunning),
    optional("nice", "Nice", nice),
  ];
  const number = (/** @type {string | undefined} */ text) => (text === undefined ? undefined : Number(text));
  return {
    verb: "Edit",
    subject: job,
    effect: "This changes how it is scheduled, and not what it runs. Applying its old document undoes it.",
    fields: [
      { name: "queue", label: "Queue", input: { required: true, value: queue } },
      { name: "priority", label: "Priority", input: { type: "number", required: true, value: String(priority) } },
      ...(kind === "service" ? [] : ofRuns),
    ],
    change: (edited) =>
      change("EditJob", {
        job,
        queue: edited.queue,
        priority: number(edited.priority),
        timeLimit: edited.minutes === undefined ? undefined : `${Math.round(Number(edited.minutes) * 60)}s`,
        maxRunning: number(edited.maxRunning),
        nice: number(edited.nice),
      }),
  };
}
