// The period of a report: the last days (30), a month (2026-11), or the first and the last
// of some days (2026-11-03..2026-11-09). Months and days are those of UTC, by which usage is kept.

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

/** What cannot be read is the last week. @type {(text: string) => Period} */
export function periodOf(text) {
  const [since = Number.NaN, last] = text.split("..").map((part) => (/^\d{4}-\d\d(-\d\d)?$/.test(part) ? Date.parse(part) : Number.NaN));
  const until = last === undefined ? monthFrom(since, 1) : last + day;
  if (!Number.isNaN(until - since)) return { since, until };
  return { since: Date.now() - (/^\d{1,4}$/.test(text) ? Number(text) : 7) * day, until: Date.now() };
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
