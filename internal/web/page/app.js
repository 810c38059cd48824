// Signs the user in, and shows the view that the address names.

import { changed, here, refine, to } from "./address.js";
import { call, codeOf, messageOf, session, sessionKey, signIn, signOut } from "./api.js";
import { byId, h, render } from "./dom.js";
import { Visit } from "./live.js";
import { toast } from "./parts/dialog.js";
import { sentence } from "./parts/format.js";
import { applyTheme, listenToKeys, topBar } from "./parts/frame.js";
import { empty, link, prose } from "./parts/layout.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { nodeView } from "./views/node.js";
import { nodesView } from "./views/nodes.js";
import { overview } from "./views/overview.js";
import { queuesView, queueView } from "./views/queues.js";
import { rolesView, roleView } from "./views/roles.js";
import { signInView } from "./views/signin.js";
import { timelineView } from "./views/timeline.js";
import { usageView } from "./views/usage.js";

/** @import { Child } from "./dom.js" */
/** @import { View } from "./live.js" */
/** @import { Identity } from "./types.js" */

/** @type {{path: string, title: string, key: string, all: View, one?: View}[]} */
const sections = [
  { path: "", title: "Overview", key: "o", all: overview },
  { path: "queues", title: "Queues", key: "q", all: queuesView, one: queueView },
  { path: "roles", title: "Roles", key: "r", all: rolesView, one: roleView },
  { path: "jobs", title: "Jobs", key: "j", all: jobsView, one: jobView },
  { path: "nodes", title: "Nodes", key: "n", all: nodesView, one: nodeView },
  { path: "timeline", title: "Timeline", key: "t", all: timelineView },
  { path: "usage", title: "Usage", key: "u", all: usageView },
];

const main = byId("view");
/** @type {Visit | undefined} */
let visit;
/** @type {Identity | undefined} */
let identity;
/** Counts calls of open, so that one that has been overtaken stops. */
let opened = 0;
/** @type {{path?: string, page?: string, content?: Child}} */
let shown = {};

/** @type {(path: string, content: Child) => void} */
function show(path, content) {
  const { page } = here().query;
  const moved = shown.path !== undefined && shown.path !== path;
  if (page !== shown.page) scrollTo(0, 0);
  shown = { path, page, content };
  render(main, h("div.view", { key: path }, content));
  render(byId("trouble"));
  main.removeAttribute("aria-busy");
  if (moved) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** @param {string} [why] */
function askToSignIn(why) {
  visit?.end();
  identity = undefined;
  document.querySelector("dialog")?.close();
  document.title = "Sign in · Stint";
  render(byId("bar"), topBar([], "", undefined, leave));
  show("?", signInView(why, open));
}

async function leave() {
  opened++;
  visit?.end();
  await signOut().catch((error) => toast(`This browser is signed out, but its session could not be revoked: ${messageOf(error)}`));
  askToSignIn();
}

/** @type {(path: string, error: unknown, stale: boolean) => void} */
function fail(path, error, stale) {
  const [code, message] = [codeOf(error), prose(sentence(messageOf(error)))];
  if (code === "unauthenticated") {
    localStorage.removeItem(sessionKey);
    askToSignIn("Your session has expired or was revoked.");
  } else if (stale && code !== "not_found") {
    render(byId("trouble"), h("p", {}, h("strong", {}, "Not up to date. "), message, " Trying again."));
  } else if (code === "not_found" || code === "invalid_argument") {
    const [section = ""] = here().path;
    const way = [
      Object.keys(here().query).length > 0 && link(to(path), "Clear the filters"),
      path !== section && link(to(section), `See all ${section}`),
    ];
    show(path, empty(code === "not_found" ? "Not found" : "This address is not valid", message, ...way));
  } else {
    show(path, empty("The cluster cannot be read", message, "This page keeps trying."));
  }
}

/** Takes a code out of the address once the cluster has judged it. @param {string} code */
async function spend(code) {
  const refusal = await signIn(code).then(
    () => "",
    (error) => (codeOf(error) === "unauthenticated" ? messageOf(error) : Promise.reject(error)),
  );
  identity = undefined;
  if (refusal && !session()) {
    history.replaceState(null, "", changed({ code: undefined }));
    return askToSignIn(sentence(refusal));
  }
  if (refusal) toast(`Still in your earlier session: ${refusal}`);
  refine({ code: undefined });
}

async function open() {
  const turn = ++opened;
  const { path: parts, query } = here();
  const path = parts.join("/");
  visit?.end();
  main.setAttribute("aria-busy", "true");
  try {
    if (query.code) return await spend(query.code);
    if (!session()) return askToSignIn();
    identity ??= (await call("GetIdentity", {})).identity;
  } catch (error) {
    if (turn === opened) fail(path, error, false);
    setTimeout(() => turn === opened && codeOf(error) !== "unauthenticated" && open(), 2000);
  }
  if (turn !== opened || !identity) return;

  const [first = "", ...rest] = parts;
  const section = sections.find((candidate) => candidate.path === first);
  const name = rest.join("/");
  const view = name ? section?.one : section?.all;
  document.title = `${name || section?.title || "Not found"} · Stint`;
  render(byId("bar"), topBar(sections, first, identity, leave));
  if (!view) return show(path, empty("Not found", "This page has no such address.", link(to(""), "Go to the overview")));

  let loaded = false;
  visit = new Visit(name, query, identity);
  await visit.run(
    view,
    (content) => {
      loaded = true;
      show(path, content);
    },
    (error) => fail(path, error, loaded),
  );
}

/** Canvases do not follow the window's size and colours by themselves. */
function redraw() {
  render(main, h("div.view", { key: shown.path }, shown.content));
}

addEventListener("hashchange", open);
addEventListener("resize", redraw);
addEventListener("storage", (event) => {
  if (event.key !== sessionKey) return;
  identity = undefined;
  open();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
document.addEventListener("visibilitychange", () => document.hidden || visit?.refresh());
applyTheme();
listenToKeys(sections);
open();
