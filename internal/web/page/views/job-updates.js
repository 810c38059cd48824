// A job's rolling updates and versions.

import { changed, to } from "../address.js";
import { h } from "../dom.js";
import { actionButtons, change } from "../parts/action.js";
import { doneIn, legend, updateBar } from "../parts/bars.js";
import { brief, count, number, sentence, toneOf, words } from "../parts/format.js";
import { badge, card, empty, link, menu, muted, prose, table, when } from "../parts/layout.js";
import { differenceTable } from "../parts/spec.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Action } from "../parts/action.js" */
/** @import { Update, Version } from "../types.js" */
/** @import { Subject, Tab } from "./job.js" */

/** @type {Tab} */
export async function updatesTab(visit, subject) {
  const { job } = subject.job;
  const [{ updates }, { versions }] = await Promise.all([visit.call("ListUpdates", { job }), visit.call("ListVersions", { job })]);
  const id = visit.query.update ?? updates[0]?.id;
  const update = id ? (await visit.call("GetUpdate", { job, id })).update : undefined;
  const none = card("Updates", false, empty("No updates", prose("One starts when a changed service is applied with `stint apply`.")));
  const history = table(updates, (one) => one.id, [
    ["Update", (one) => link(changed({ update: one.id }), `Update ${one.id}`)],
    ["State", (one) => badge(one.state)],
    ["Versions", (one) => `${one.fromVersion} → ${one.toVersion}`],
    ["Started", (one) => [when(one.started), ` by ${one.user}`]],
  ]);
  return [
    update
      ? updateCard(visit, subject, update, [
          h("h3", {}, "What it changes"),
          await difference(visit, job, [update.fromVersion, update.toVersion], versions),
          past(update),
        ])
      : none,
    updates.length > 1 && card("All updates", false, history),
    versionsCard(visit, subject, versions),
    versions.length > 1 && (await comparison(visit, subject, versions)),
  ];
}

/** @type {(update: Update) => Child} */
const past = ({ history, user: starter }) => [
  h("h3", {}, "History"),
  table([...history.entries()], ([i]) => String(i), [
    ["When", ([, { time }]) => when(time)],
    ["State", ([, { state }]) => words(state), "wraps"],
    ["By", ([i, { user }]) => (i === 0 ? starter : user), "wraps"],
    ["Why", ([, { message }]) => muted(prose(message)), "wide wraps"],
  ]),
];

/** @type {(visit: Visit, subject: Subject, versions: Version[]) => Promise<Child>} */
async function comparison(visit, { job: { job, version: current } }, versions) {
  const earlier = (versions.find(({ version }) => version < current) ?? versions[0])?.version ?? 0;
  const side = (/** @type {string} */ name, /** @type {number} */ preset) => {
    const others = versions.filter(({ version }) => version !== preset || visit.query[name] === String(preset));
    return menu(name, [
      ["", `version ${preset}`],
      ...others.map(({ version }) => /** @type {[string, string]} */ ([`${version}`, `version ${version}`])),
    ]);
  };
  const sides = [Number(visit.query.from ?? earlier), Number(visit.query.to ?? current)];
  return card("Compare versions", [side("from", earlier), "→", side("to", current)], await difference(visit, job, sides, versions));
}

/** @type {(visit: Visit, job: string, sides: number[], kept: Version[]) => Promise<Child>} */
async function difference(visit, job, sides, kept) {
  if (!sides.every((side) => kept.some(({ version }) => version === side))) return h("p.muted", {}, "Those versions are no longer kept.");
  const specs = await visit.seldom(`versions ${sides}`, 60_000, () =>
    Promise.all(sides.map((version) => visit.call("GetVersion", { job, version }))),
  );
  return specs && differenceTable(specs[0]?.spec, specs[1]?.spec);
}

/** @type {(visit: Visit, subject: Subject, update: Update, more: Child) => Child} */
export function updateCard(visit, { owned }, update, more) {
  const { id, job, state, fromVersion, toVersion, done, total, user, started, message, failedTask, progress } = update;
  const [tone, finished] = doneIn(update);
  return card(
    [`Update ${id}`, badge(state)],
    owned && update.active && actionButtons(visit, actions(update)),
    h(
      "p",
      {},
      `Version ${fromVersion} → ${toVersion}: ${number(done)} of ${number(total)} instances ${finished}`,
      muted(" · started ", when(started), ` by ${user}`),
    ),
    updateBar(update),
    legend(
      progress.map(({ state: step, instances }) => [
        step === "done" ? tone : toneOf(step),
        `${step === "done" ? finished : step}: ${/^\d+$/.test(instances) ? "instance" : "instances"} ${brief(instances)}`,
      ]),
    ),
    message && h("p", {}, prose(sentence(message))),
    failedTask && owned && h("p", {}, link(to(`jobs/${job}`, { tab: "logs", task: failedTask }), `Logs of the task that failed, ${failedTask}`)),
    more,
  );
}

/** @type {(update: Update) => Action[]} */
function actions({ id, job, state, fromVersion }) {
  /** @type {(verb: string, name: "PauseUpdate" | "ResumeUpdate" | "RollBackUpdate" | "AbortUpdate", effect: string) => Action} */
  const action = (verb, name, effect) => ({ verb, subject: `update ${id} of ${job}`, effect, change: () => change(name, { job, id }) });
  return [
    state.endsWith("PAUSED")
      ? action("Resume", "ResumeUpdate", "It goes on where it stopped.")
      : action("Pause", "PauseUpdate", "No further instance is changed until it is resumed."),
    ...(state.includes("FORWARD")
      ? [action("Roll back", "RollBackUpdate", `The instances that it has changed return to version ${fromVersion}.`)]
      : []),
    { ...action("Abort", "AbortUpdate", "It ends, and each instance stays at the version that it has."), grave: true },
  ];
}

/** @type {(visit: Visit, subject: Subject, versions: Version[]) => Child} */
function versionsCard(visit, { job: { job, update, instances: size }, owned }, versions) {
  /** @type {(version: Version) => Action} */
  const restore = ({ version, instances }) => ({
    verb: "Restore",
    subject: `version ${version} of ${job}`,
    effect: `It is applied again as a new version${instances === size ? "" : `, with its ${count(instances, "instance")} in place of the present ${number(size)}`}.`,
    grave: instances < size,
    change: () => change("RestoreVersion", { job, version }),
  });
  return card(
    "Versions",
    false,
    table(versions, ({ version }) => String(version), [
      ["Version", ({ version, current }) => [h("span", {}, String(version)), current && h("span.badge.good", {}, "current")]],
      ["Instances", ({ instances }) => number(instances), "number"],
      ["Applied", ({ created, user }) => [when(created), ` by ${user}`], "wide wraps"],
      ["", (one) => owned && update === "0" && !one.current && actionButtons(visit, [restore(one)]), "number"],
    ]),
  );
}
