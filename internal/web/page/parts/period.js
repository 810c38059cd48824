// The period of a report: the last days (30), a month (2026-11), a day, or the first and the last
// of some months or days (2026-11-03..2026-11-09). Months and days are those of UTC, by which usage is kept.

import { refine } from "../address.js";
import { h } from "../dom.js";
import { menu } from "./layout.js";

/** @import { Child } from "../dom.js" */

/** @typedef {{since: number, until: number}} Period In milliseconds. */

const day = 86_400_000;
const listedMonths = 13;

/** @type {(time: number, months: number) => number} */
const monthFrom = (time, months) => Date.UTC(new Date(time).getUTCFullYear(), new Date(time).getUTCMonth() + months);

/** @param {number} time */
const dateOf = (time) => new Date(time).toISOString().slice(0, 10);

/** @type {(text: string) => Period | undefined} */
function monthOrDay(text) {
  const since = /^\d{4}-\d\d(-\d\d)?$/.test(text) ? Date.parse(text) : Number.NaN;
  // Date.parse takes the 31st of any month.
  if (Number.isNaN(since) || !dateOf(since).startsWith(text)) return undefined;
  return { since, until: text === dateOf(since) ? since + day : monthFrom(since, 1) };
}

/** @type {(days: number) => Period} */
export const lastDays = (days) => ({ since: Date.now() - days * day, until: Date.now() });

/** Gives nothing for what cannot be read. @type {(text: string) => Period | undefined} */
export function periodOf(text) {
  if (/^\d{0,4}$/.test(text)) return lastDays(Number(text || 7));
  const parts = text.split("..").map(monthOrDay);
  const [first, last] = [parts[0], parts.at(-1)];
  return first && last && parts.length <= 2 ? { since: first.since, until: last.until } : undefined;
}

/** @type {(period: Period) => Child} */
export function periodPicker({ since, until }) {
  const name = new Intl.DateTimeFormat("en", { month: "long", year: "numeric", timeZone: "UTC" });
  const months = Array.from({ length: listedMonths }, (_, i) => monthFrom(Date.now(), -i));
  const dates = [dateOf(since), dateOf(until - 1)];
  const inputs = ["From", "To"].map((label, i) => {
    const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) =>
      target.value && refine({ period: dates.with(i, target.value).join("..") });
    return h("label.inline", {}, label, h("input", { type: "date", name: label.toLowerCase(), max: "9999-12-31", value: dates[i], onchange }));
  });
  const choices = menu("period", [
    ["1", "Last 24 hours"],
    ["", "Last 7 days"],
    ["30", "Last 30 days"],
    ["365", "Last 365 days"],
    ...months.map((month) => /** @type {[string, string]} */ ([dateOf(month).slice(0, 7), name.format(month)])),
  ]);
  return h("div.filters", {}, choices, inputs);
}
