// Shows what a change would do, makes it, and says how it went.

import { call, codeOf, messageOf } from "../api.js";
import { h, render } from "../dom.js";
import { openDialog, toast } from "./dialog.js";
import { sentence } from "./format.js";
import { button, muted, prose } from "./layout.js";
import { planOf } from "./plan.js";

/** @import { Child, Props } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Calls } from "../types.js" */

/**
 * @typedef {{name: keyof Calls, request: object}} Change
 *
 * @typedef {object} Action
 * @property {string} verb
 * @property {string} subject
 * @property {string} effect What will happen, in general.
 * @property {boolean} [grave]
 * @property {{name: string, label: string, input?: Props}[]} [fields] Values to ask for.
 * @property {(edited: Record<string, string | undefined>) => Change} change Gets the fields that were changed.
 */

/** How long a change is tried while the cluster elects a leader. */
const patience = 30_000;
const typingPause = 250;

/** @type {<Name extends keyof Calls>(name: Name, request: Calls[Name]["request"]) => Change} */
export const change = (name, request) => ({ name, request });

/** @type {(visit: Visit, actions: (Action | false | undefined)[]) => Child} */
export const actionButtons = (visit, actions) =>
  actions.map((action) => action && button(action.verb, () => ask(visit, action), action.grave ? "grave" : undefined));

/** @type {<Value>(attempt: () => Promise<Value>, wanted: () => boolean) => Promise<Value>} */
async function persistently(attempt, wanted) {
  for (const until = performance.now() + patience; ; ) {
    try {
      return await attempt();
    } catch (error) {
      await new Promise((resolve) => setTimeout(resolve, codeOf(error) === "unavailable" ? 500 : 0));
      if (codeOf(error) !== "unavailable" || !wanted() || performance.now() > until) throw error;
    }
  }
}

/** @type {(visit: Visit, action: Action) => void} */
function ask(visit, { verb, subject, effect, grave, fields = [], change: changeFor }) {
  const title = `${verb}: ${subject}`;
  const dialog = openDialog(title);
  /** Every try of one request has the same id, so that it applies once even if an answer was lost. */
  let sent = { text: "", requestId: "", inDoubt: false };
  /** @type {{plan?: Child, refusal?: string, busy?: boolean}} */
  let shown = {};
  /** A plan costs the leader a copy of the cluster, so one that is no longer wanted is called off. */
  let planning = new AbortController();
  dialog.addEventListener("close", () => planning.abort());

  function present() {
    const values = [...dialog.querySelectorAll("input")].map(({ name, value }) => [name, value.trim()]);
    return changeFor(Object.fromEntries(values.filter(([, value], i) => value !== (fields[i]?.input?.value ?? ""))));
  }

  /** @param {number} pause */
  async function plan(pause) {
    planning.abort();
    planning = new AbortController();
    const { signal } = planning;
    const wanted = () => !signal.aborted;
    draw({});
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!wanted()) return;
    if (!dialog.querySelector("form")?.checkValidity()) return draw({ plan: muted("It shows once the fields are right.") });
    const { name, request } = present();
    const action = { [name.charAt(0).toLowerCase() + name.slice(1)]: request };
    const outcome = await persistently(() => call("PlanAction", action, { signal }), wanted).then(
      (response) => ({ plan: planOf(response) }),
      (error) => ({ refusal: sentence(messageOf(error)) }),
    );
    if (wanted()) draw(outcome);
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (shown.busy) return;
    planning.abort();
    draw({ plan: shown.plan, busy: true });
    const { name, request } = present();
    const text = JSON.stringify(request);
    if (text !== sent.text) sent = { text, requestId: crypto.randomUUID(), inDoubt: false };
    const attempt = () =>
      call(name, { ...request, requestId: sent.requestId }).catch((error) => {
        sent.inDoubt ||= codeOf(error) === "unavailable";
        throw error;
      });
    try {
      await persistently(attempt, () => dialog.open);
      dialog.close();
      toast(`${title}: accepted.`);
    } catch (error) {
      const refusal = `${sentence(messageOf(error))}${sent.inDoubt ? " A try got no answer, and may have taken effect." : ""}`;
      if (dialog.open && codeOf(error) !== "unauthenticated") draw({ refusal });
      else toast(`${title}: ${refusal}`);
    }
    visit.refresh();
  }

  /** @param {typeof shown} next */
  function draw(next) {
    shown = next;
    const { plan: planned, refusal, busy } = shown;
    const submit = h("button.primary", { type: "submit", class: grave && "grave", "aria-disabled": busy && "true" }, verb);
    const cancel = button(busy ? "Close" : "Cancel", () => dialog.close());
    const inputs = fields.map(({ name, label, input }) => h("label", {}, label, h("input", { ...input, name, readonly: busy })));
    render(
      dialog,
      h(
        "form",
        { onsubmit, oninput: () => plan(typingPause) },
        h("h2", {}, title),
        h("p", {}, effect),
        h("div.fields", {}, inputs),
        h("section.plan", { "aria-live": "polite" }, !refusal && [h("h3", {}, "The plan"), planned ?? muted(busy ? "Sending…" : "Working it out…")]),
        h("p.refusal", { role: "alert" }, refusal && prose(refusal)),
        h("div.tools", {}, cancel, submit),
      ),
    );
  }

  plan(0);
  dialog.showModal();
  dialog.querySelector("input")?.select();
}
