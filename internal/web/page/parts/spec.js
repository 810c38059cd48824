// A job's specification, and the difference between two.

import { h } from "../dom.js";
import { amount } from "./format.js";
import { muted, table } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { FieldChange, JobSpec } from "../types.js" */

/** Fields for which a zero says something. */
const meantZeros = /^(instances|update\.rollback|env\..*)$/;

/** Yields what is set, by its path. @type {(path: string, value: unknown) => Generator<[string, string]>} */
function* fields(path, value) {
  if (Array.isArray(value) && typeof value[0] !== "object") {
    if (value.length > 0) yield [path, JSON.stringify(value)];
  } else if (Array.isArray(value)) {
    for (const [i, item] of value.entries()) yield* fields(`${path}[${i}]`, item);
  } else if (value && typeof value === "object") {
    for (const [name, inner] of Object.entries(value)) yield* fields(path ? `${path}.${name}` : name, inner);
  } else if (value || meantZeros.test(path)) {
    const resource = /^resources\.(mem|disk)$/.exec(path)?.[1];
    yield [
      path,
      resource && Number(value) % 1024 === 0 ? amount(resource, Number(value)) : `${value === "" ? '""' : value}${resource ? "\u00a0MiB" : ""}`,
    ];
  }
}

/** @type {(spec: JobSpec | undefined) => Child} */
export const specTable = (spec) =>
  table([...fields("", spec)], ([path]) => path, [
    ["Field", ([path]) => path],
    ["Value", ([, value]) => h("pre.value", {}, value), "wide"],
  ]);

/** @type {(from: JobSpec | undefined, to: JobSpec | undefined) => Child} */
export function differenceTable(from, to) {
  const [before, after] = [new Map(fields("", from)), new Map(fields("", to))];
  const paths = [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path)).sort();
  if (paths.length === 0) return h("p.muted", {}, "No field that you may see differs.");
  return changeTable(paths.map((path) => ({ path, old: before.get(path) ?? "", new: after.get(path) ?? "" })));
}

/** @type {(changes: FieldChange[]) => Child} */
export function changeTable(changes) {
  const side = (/** @type {string} */ tag, /** @type {string} */ value) => (value ? h(tag, {}, value) : muted("unset"));
  return table(changes, ({ path }) => path, [
    ["Field", ({ path }) => path],
    ["Before", (change) => side("del.value", change.old), "half"],
    ["After", (change) => side("ins.value", change.new), "half"],
  ]);
}
