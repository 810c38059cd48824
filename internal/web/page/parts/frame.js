// What surrounds every view: the top bar, the theme and the keys.

import { to } from "../address.js";
import { byId, h, render } from "../dom.js";
import { openDialog } from "./dialog.js";
import { button } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Identity } from "../types.js" */

/** @typedef {{path: string, title: string, key: string}} Section */

const themeKey = "stint.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
}

/** Changes between light and dark. Coming back to the system's choice follows it again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (localStorage.getItem(themeKey) ?? system) === "dark" ? "light" : "dark";
  if (wanted === system) localStorage.removeItem(themeKey);
  else localStorage.setItem(themeKey, wanted);
  applyTheme();
}

/** @type {(sections: Section[], current: string, identity: Identity | undefined, signOut: () => void) => Child} */
export function topBar(sections, current, identity, signOut) {
  const links = sections.map(({ path, title }) => h("a", { href: to(path), "aria-current": path === current && "page" }, title));
  return [
    button("Skip to the content", () => byId("view").focus(), "skip"),
    h("a.brand", { href: to("") }, h("img", { src: "ui/icon.svg", alt: "" }), "Stint"),
    h("nav", { "aria-label": "sections" }, links),
    h(
      "div.tools",
      {},
      identity &&
        h(
          "a.user",
          { href: to("jobs", { user: identity.user }), title: ["My jobs", ...identity.groups].join(" · ") },
          identity.user,
          identity.admin && h("span.muted.extra", {}, " · administrator"),
        ),
      identity && button("Keys", () => showKeys(sections), "quiet extra"),
      button("Theme", switchTheme, "quiet"),
      identity && button("Sign out", signOut, "quiet"),
    ),
  ];
}

/** @param {Section[]} sections */
function showKeys(sections) {
  const keys = [
    ...sections.map(({ key, title }) => [`g ${key}`, title]),
    ["/", "Search"],
    ["← ↑ → ↓", "Move in a grid of instances or nodes"],
    ["Enter", "Open what is chosen there"],
    ["?", "This list"],
  ];
  const dialog = openDialog("Keys");
  const rows = keys.map(([key, effect]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, effect)]);
  const close = button("Close", () => dialog.close());
  render(dialog, h("h2", {}, "Keys"), h("dl.keys", {}, rows), h("div.tools", {}, close));
  dialog.showModal();
}

/** Goes to the list of jobs, and to its search box once that shows. */
function searchJobs() {
  const view = byId("view");
  const observer = new MutationObserver(() => {
    observer.disconnect();
    view.querySelector("input")?.focus();
  });
  observer.observe(view, { childList: true });
  location.hash = to("jobs");
}

/** @param {Section[]} sections */
export function listenToKeys(sections) {
  let previous = "";
  addEventListener("keydown", (event) => {
    const busy = event.target instanceof Element && event.target.closest("input, select, dialog");
    if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = previous === "g" && sections.find(({ key }) => key === event.key);
    const search = document.querySelector("input[type=search]");
    previous = event.key;
    if (section) location.hash = to(section.path);
    else if (event.key === "?") showKeys(sections);
    else if (event.key !== "/") return;
    else if (search instanceof HTMLElement) search.focus();
    else searchJobs();
    event.preventDefault();
  });
}
