// A job's tasks, past and present.

import { codeOf, gather, messageOf } from "../api.js";
import { sentence, words } from "../parts/format.js";
import { card, empty, menu, searchBox } from "../parts/layout.js";
import { pager, pageToken } from "../parts/pager.js";
import { endedStates, taskTable } from "../parts/tasks.js";

/** @import { Tab } from "./job.js" */

const pageSize = 100;
const states = ["THROTTLED", "PENDING", "STARTING", "RUNNING", "PARTITIONED", ...endedStates];

/** @type {Tab} */
export async function tasksTab(visit, { job }) {
  const { instance = "", state = "" } = visit.query;
  const filter = { job: job.job, instances: instance, active: state === "active", states: state === "active" ? [] : [state] };
  let refusal = "";
  const { items, next } = await gather(pageSize, pageToken(), (more) =>
    visit.call("ListTasks", { ...filter, ...more }).then((r) => [r.tasks, r.nextPageToken]),
  ).catch((error) => {
    // What is only half typed, such as "3-", must not take the box away.
    if (codeOf(error) !== "invalid_argument") throw error;
    refusal = sentence(messageOf(error));
    return { items: [], next: "" };
  });
  const choices = states.map((name) => /** @type {[string, string]} */ ([name, words(name)]));
  const filters = [searchBox("instance", "Instances, such as 0-2,7"), menu("state", [["", "Any state"], ["active", "not ended"], ...choices])];
  const none = next
    ? empty("No match so far", "Go on with the next page.")
    : empty("No tasks", refusal || "None matches, or history no longer keeps them.");
  const newestFirst = items.toSorted((a, b) => a.instance - b.instance || Number(b.id.slice(1)) - Number(a.id.slice(1)));
  return [card("Task history", filters, items.length > 0 ? taskTable(newestFirst, "job") : none), pager(next)];
}
