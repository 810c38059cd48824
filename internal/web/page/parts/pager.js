// The way from one page of a list to the next, and back.

import { changed, here } from "../address.js";
import { h } from "../dom.js";
import { number } from "./format.js";
import { link, muted } from "./layout.js";

/** @import { Child } from "../dom.js" */

/** The API's tokens lead only onwards, so the address keeps all that led here. */
const trail = () => here().query.page?.split(".").filter(Boolean) ?? [];

export const pageToken = () => trail().at(-1) ?? "";

/** @type {(place: string, pages: [label: string, page: string | false][]) => Child} */
function links(place, pages) {
  const all = pages.map(([label, page]) => (page === false ? muted(label) : link(changed({ page }), label)));
  const shown = pages.some(([, page]) => page !== false);
  return shown && h("nav.pager", { "aria-label": "pages" }, all.slice(0, 2), h("strong", {}, place), all.slice(2));
}

/** For a list that the server gives page by page. @type {(next: string) => Child} */
export function pager(next) {
  const tokens = trail();
  return links(`Page ${tokens.length + 1}`, [
    ["First", tokens.length > 0 && ""],
    ["Previous", tokens.length > 0 && tokens.slice(0, -1).join(".")],
    ["Next", next !== "" && [...tokens, next].join(".")],
  ]);
}

/** For a list that the page has whole. Returns the part to show, and the links. @type {<Item>(all: Item[], size: number) => [Item[], Child]} */
export function paged(all, size) {
  const last = Math.max(1, Math.ceil(all.length / size));
  const page = Math.min(Math.max(Math.floor(Number(here().query.page)) || 1, 1), last);
  const [from, to] = [(page - 1) * size, Math.min(page * size, all.length)];
  const way = links(`${number(from + 1)} to ${number(to)} of ${number(all.length)}`, [
    ["First", page > 1 && ""],
    ["Previous", page > 1 && String(page - 1)],
    ["Next", page < last && String(page + 1)],
    ["Last", page < last && String(last)],
  ]);
  return [all.slice(from, to), way];
}
