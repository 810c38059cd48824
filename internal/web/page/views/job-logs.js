// What a job's tasks wrote.

import { changed, refine } from "../address.js";
import { gather } from "../api.js";
import { h } from "../dom.js";
import { brief, words } from "../parts/format.js";
import { badge, card, empty, link, menu, muted, nodeLink, switcher } from "../parts/layout.js";
import { outputOf } from "../parts/output.js";
import { taskDetail } from "../parts/tasks.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Job, JobSpec, Task } from "../types.js" */

const listedFailures = 10;

/** @type {import("./job.js").Tab} */
export async function logsTab(visit, { job, spec, owned }) {
  if (!owned)
    return card("Logs", false, empty("Not yours to read", "Logs are shown to the members of the job's role and the administrators of its queue."));
  const [instance, survey] = await Promise.all([
    visit.once("instance", () => chosenInstance(visit, job)),
    visit.afterwards("survey", 5000, () => surveyOf(visit, job)),
  ]);
  const { tasks } = await visit.call("ListTasks", { job: job.job, instances: String(instance) });
  const started = tasks.filter((task) => task.node).reverse();
  const task = visit.query.task ? tasks.find(({ id }) => id === visit.query.task) : started[0];
  const { stream = "", process = "" } = visit.query;
  const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) => refine({ instance: target.value, task: undefined });
  const attempts = started.map(({ id, state }) => /** @type {[string, string]} */ ([id, `${id}, ${words(state)}`]));
  const others = [...spec.init.map(({ name }) => [name, `init: ${name}`]), ...spec.sidecars.map(({ name }) => [name, `sidecar: ${name}`])];
  const controls = [
    h("label.inline", {}, "Instance", h("input", { type: "number", name: "instance", min: 0, max: 999_999, value: String(instance), onchange })),
    menu("task", [["", "Newest task"], ...attempts]),
    (others.length > 0 || process) && menu("process", [["", "Main process"], .../** @type {[string, string][]} */ (others)]),
    switcher("stream", stream, [
      ["", "both"],
      ["stdout", "stdout"],
      ["stderr", "stderr"],
    ]),
  ];
  const none = visit.query.task
    ? empty("History no longer keeps that task", link(changed({ task: undefined }), "Show the newest"))
    : unstarted(instance, tasks, spec);
  return card(
    "Logs",
    controls,
    failures(survey?.failed ?? [], instance),
    task ? [about(task, spec), outputOf({ task: task.id, stream, process })] : none,
  );
}

/** @type {(instance: number, tasks: Task[], spec: JobSpec) => Child} */
function unstarted(instance, tasks, { indices }) {
  if (tasks.some(({ state }) => ["PENDING", "THROTTLED"].includes(state)))
    return empty(`Instance ${instance} has not started`, "Its output shows here once it has.");
  return empty(`Instance ${instance} has no task that ran`, indices ? `The job's indices are ${brief(indices)}.` : undefined);
}

/** @type {(task: Task, spec: JobSpec) => Child} */
const about = (task, { output, attached }) => [
  h("p", {}, badge(task.state), muted(`${task.id} on `), nodeLink(task.node), taskDetail(task) && muted(` · ${taskDetail(task)}`)),
  task.state === "PARTITIONED" && h("p.refusal", {}, "Its node is silent. The output goes on when that is back."),
  output?.stdout && h("p.muted", {}, `Its command writes to ${output.stdout}, and not to this log.`),
  attached && h("p.muted", {}, "Its command writes to the terminal that started it, and not to this log."),
];

/** @type {(failed: number[], shown: number) => Child} */
const failures = (failed, shown) =>
  failed.some((instance) => instance !== shown) &&
  h(
    "p",
    {},
    "Instances that failed: ",
    failed.slice(0, listedFailures).map((n, i) => [i > 0 && ", ", link(changed({ instance: String(n), task: undefined }), String(n))]),
    failed.length > listedFailures && ", …",
  );

/** The instances that have failed and not recovered, and the first that has started. @type {(visit: Visit, job: Job) => Promise<{failed: number[], first: number}>} */
async function surveyOf({ call }, { job }) {
  const [{ spans }, { items }] = await Promise.all([
    call("GetInstanceGrid", { job }),
    gather(200, "", (page) => call("ListTasks", { job, states: ["FAILED", "LOST"], ...page }).then((r) => [r.tasks, r.nextPageToken])),
  ]);
  const stateOf = (/** @type {number} */ n) => spans.find(({ first, count }) => first <= n && n < first + count)?.state ?? "";
  const givenUp = spans.filter(({ state }) => state === "FAILED").map(({ first }) => first);
  const unwell = items.map(({ instance }) => instance).filter((n) => !["RUNNING", "FINISHED"].includes(stateOf(n)));
  const begun = spans.find(({ state }) => !["", "PENDING", "THROTTLED"].includes(state)) ?? spans[0];
  return { failed: [...new Set([...givenUp, ...unwell])], first: begun?.first ?? 0 };
}

/** An address may name a task alone, or nothing. @type {(visit: Visit, job: Job) => Promise<number>} */
async function chosenInstance(visit, job) {
  const { instance, task } = visit.query;
  if (instance) return Math.max(0, Math.floor(Number(instance)) || 0);
  if (task) return (await visit.call("GetTask", { id: task })).task?.instance ?? 0;
  const { failed, first } = await surveyOf(visit, job);
  return failed[0] ?? first;
}
