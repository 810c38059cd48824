// The pieces that views are laid out from.

import { changed, here, refine, to } from "../address.js";
import { h } from "../dom.js";
import { absolute, amount, count, queueName, relative, toneOf, words } from "./format.js";

/** @import { Child, Children } from "../dom.js" */
/** @import { Explanation } from "../types.js" */

/** @type {(href: string, ...children: Children) => Child} */
export const link = (href, ...children) => h("a", { href }, children);

/** @type {(key: string) => Child} */
export const jobLink = (key) => link(to(`jobs/${key}`), key);

/** @type {(name: string) => Child} */
export const nodeLink = (name) => name && link(to(`nodes/${name}`), name);

const namedNodes = 4;

/** @type {(names: string[]) => Child} */
export const nodeLinks = (names) => [
  names.slice(0, namedNodes).map((name, i) => [i > 0 && ", ", nodeLink(name)]),
  names.length > namedNodes && ` and ${count(names.length - namedNodes, "other")}`,
];

/** @type {(role: string) => Child} */
export const roleLink = (role) => link(to(`roles/${role}`), role);

/** @type {(path: string, pool?: string) => Child} */
export const queueLink = (path, pool) => link(to(`queues/${path}`, { pool }), queueName(path));

/** @type {(...children: Children) => Child} */
export const muted = (...children) => h("span.muted", {}, children);

/** @type {(state: string) => Child} */
export const badge = (state) => h("span.badge", { class: toneOf(state) }, words(state));

/** What an operator has set a node to, and what has happened to it. @type {(node: {state: string, maintenance: string}) => string[]} */
export const nodeStates = ({ state, maintenance }) => [...new Set([maintenance === "IN_SERVICE" ? state : maintenance, state])];

/** @type {(node: {state: string, maintenance: string}) => Child} */
export const nodeBadges = (node) => nodeStates(node).map(badge);

/** @type {(time: string | undefined) => Child} */
export const when = (time) => time && h("time", { datetime: time, title: absolute(time) }, relative(time));

/** A sentence, or nothing if no start is foreseen. @type {(why: Explanation) => Child} */
export function expectedStart({ expectedStart: usual, earliestStart, latestStart }) {
  if (!usual) return false;
  // A forecast is some seconds old by the time that it is read.
  const ahead = (/** @type {string} */ time) => (Date.parse(time) > Date.now() + 1000 ? relative(time) : "now");
  const bounds = Object.entries({ earliest: earliestStart, latest: latestStart }).flatMap(([bound, time]) =>
    time && ahead(time) !== ahead(usual) ? [`${ahead(time)} at the ${bound}`] : [],
  );
  return [
    "Expected to start ",
    h("time", { datetime: usual, title: absolute(usual) }, ahead(usual)),
    bounds.length > 0 && ` (${bounds.join(", ")})`,
    ".",
  ];
}

/** An amount in a table, where zeros should not catch the eye. @type {(resource: string, value: number | undefined, tone?: string) => Child} */
export const figure = (resource, value, tone) => h("span", { class: value ? tone : "muted" }, amount(resource, value));

/** Shows what a message has between backticks as code. @type {(text: string) => Child} */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 === 1 ? h("code", {}, part) : part));

/** @type {(title: Child, ...beside: Children) => Child} */
export const heading = (title, ...beside) => h("div.heading", {}, h("h1", {}, title), h("div.tools", {}, beside));

/** @type {(title: Child, aside: Child, ...children: Children) => Child} */
export const card = (title, aside, ...children) =>
  h("section.card", {}, title && h("header", {}, h("h2", {}, title), h("div.tools", {}, aside)), children);

/** @type {(title: string, ...lines: Children) => Child} */
export const empty = (title, ...lines) =>
  h(
    "div.empty",
    {},
    h("strong", {}, title),
    lines.map((line) => h("p", {}, line)),
  );

/** Leaves out those without a value. @type {(pairs: [string, Child][]) => Child} */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/** @type {(label: string, onclick: () => void, kind?: string) => Child} */
export const button = (label, onclick, kind) => h("button", { key: label, type: "button", class: kind, onclick }, label);

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {[title: string, cell: (row: Row) => Child, classes?: string][]} columns
 * A column of class "number" is set to the right, and one of class "extra" is left out of a narrow window,
 * where the rows of a table with many columns also become blocks.
 */
export function table(rows, keyOf, columns) {
  const head = columns.map(([title, , classes]) => h("th", { scope: "col", class: classes }, title));
  const cells = (/** @type {Row} */ row) => columns.map(([title, cell, classes]) => h("td", { class: classes, "data-title": title }, cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("div.scrolls", {}, h("table", { class: columns.length > 4 && "stacks" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/** Links that each set one value of the address. @type {(name: string, current: string, choices: [value: string, label: string][]) => Child} */
export function switcher(name, current, choices) {
  const links = choices.map(([value, label]) => h("a", { href: changed({ [name]: value }), "aria-current": value === current && "true" }, label));
  return choices.length > 1 && h("nav.switcher", { "aria-label": name }, links);
}

/** The resource that the address chooses, and the links to the others. @type {(names: string[]) => [string, Child]} */
export function resourceSwitcher(names) {
  const chosen = names.find((name) => name === here().query.resource) ?? names[0] ?? "cpus";
  const choices = names.map((name) => /** @type {[string, string]} */ ([name, name]));
  return [chosen, switcher("resource", chosen, choices)];
}

let typingPause = 0;

/** A box whose text is one value of the address. @type {(name: string, label: string) => Child} */
export function searchBox(name, label) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    clearTimeout(typingPause);
    typingPause = setTimeout(() => target.isConnected && refine({ [name]: target.value.trim() }), 150);
  };
  return h("input", { type: "search", name, placeholder: label, "aria-label": label, spellcheck: "false", value: here().query[name], oninput });
}

/** A menu whose choice is one value of the address. @type {(name: string, choices: [value: string, label: string][]) => Child} */
export function menu(name, choices) {
  const value = here().query[name] ?? "";
  const all = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => refine({ [name]: target.value });
  const options = all.map(([option, label]) => h("option", { key: option, value: option }, label));
  return h("select", { name, "aria-label": name, value, onchange }, options);
}

/** A filter that a link has set, with the way to lift it. @type {(name: string) => Child} */
export function chip(name) {
  const value = here().query[name];
  return value && h("a.chip", { href: changed({ [name]: undefined }), title: "Remove this filter" }, `${name}: ${value} ×`);
}
