// Numbers, times and states as people read them.

const decimals = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
/** By time zone. @type {Map<string | undefined, Intl.DateTimeFormat>} */
const clocks = new Map();

/** Gives fewer decimals the larger it is. @param {number} value */
export function number(value) {
  const size = Math.abs(value);
  return decimals[size >= 1000 ? 0 : size >= 100 ? 1 : size >= 1 ? 2 : 3]?.format(value) ?? "";
}

/** @type {(n: number, thing: string) => string} */
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;

/** @type {(resource: string, value?: number) => string} */
export function amount(resource, value = 0) {
  if ((resource !== "mem" && resource !== "disk") || value === 0) return number(value);
  const step = Math.min(Math.max(Math.floor(Math.log2(value) / 10), 0), 3);
  return `${number(value / 1024 ** step)}\u00a0${["MiB", "GiB", "TiB", "PiB"][step]}`;
}

const usual = ["cpus", "mem", "gpus", "disk"];

/** The resources that any of the sets has some of, the usual ones first. @param {Record<string, number>[]} sets */
export function resourcesOf(sets) {
  const names = new Set(sets.flatMap((set) => Object.keys(set).filter((name) => set[name] && name !== "ports")));
  return [...usual.filter((name) => names.delete(name)), ...[...names].sort()];
}

/** @param {Record<string, number>} set */
export function amounts(set) {
  return resourcesOf([set])
    .map((name) => `${amount(name, set[name])}\u00a0${name}`)
    .join(", ");
}

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 100) return `${seconds}s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 100) return `${minutes}m`;
  if (minutes < 600 && minutes % 60 > 0) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)}h` : `${Math.round(seconds / 86_400)}d`;
}

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  return ahead > 1000 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @type {(timeZone?: string) => Intl.DateTimeFormat} */
function clockIn(timeZone) {
  const options = /** @type {const} */ ({ year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });
  try {
    return new Intl.DateTimeFormat(undefined, { ...options, hourCycle: "h23", timeZone, timeZoneName: "short" });
  } catch {
    return clockIn("UTC"); // the servers may know zones that the browser does not
  }
}

/** A time with its zone, which is the reader's unless one is given. @type {(time: string, timeZone?: string) => string} */
export function absolute(time, timeZone) {
  const clock = clocks.get(timeZone) ?? clockIn(timeZone);
  clocks.set(timeZone, clock);
  return clock.format(new Date(time));
}

export const zoneName = () => clockIn().resolvedOptions().timeZone;

/** Shortens a list that has commas between its items. @param {string} list */
export const brief = (list) => (list.length > 80 && list.lastIndexOf(",", 80) > 0 ? `${list.slice(0, list.lastIndexOf(",", 80))}, …` : list);

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

/** @param {string} state */
export const words = (state) => state.toLowerCase().replaceAll("_", " ");

/** @param {string} path */
export const queueName = (path) => path.replace(/^root\./, "");

/** Each tone is a colour in the style sheet. */
const statesByTone = {
  good: "RUNNING IN_SERVICE IN_USE ROLLED_FORWARD done",
  moving: "ASSIGNED STARTING ROLLING_FORWARD working",
  waiting: "PENDING THROTTLED WAITING ROLL_FORWARD_PAUSED ROLL_BACK_PAUSED ROLL_FORWARD_AWAITING_PULSE ROLL_BACK_AWAITING_PULSE SET_ASIDE CORDONED",
  leaving: "PREEMPTING RESTARTING DRAINING KILLING STOPPING ROLLING_BACK DELETING",
  bad: "FAILED LOST PARTITIONED DISCONNECTED ERROR ROLLED_BACK UNREACHABLE MISSING failed",
  done: "FINISHED SUCCEEDED",
};
const tones = new Map(Object.entries(statesByTone).flatMap(([tone, states]) => states.split(" ").map((state) => [state, tone])));

/** @param {string} state */
export const toneOf = (state) => tones.get(state) ?? "idle";
