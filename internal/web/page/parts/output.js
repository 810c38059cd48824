// Follows what a task writes. A node does not record in which order two streams were written, so each has a pane.

import { codeOf, messageOf, stream } from "../api.js";
import { h } from "../dom.js";
import { toast } from "./dialog.js";
import { sentence } from "./format.js";
import { button } from "./layout.js";
import { Pane } from "./pane.js";

/** @import { Child } from "../dom.js" */
/** @import { StreamLogsRequest } from "../types.js" */

const tailLines = 1000;

/** @type {(log: StreamLogsRequest) => Child} */
export const outputOf = (log) =>
  h("div.output", { key: JSON.stringify(log), draw: (element, gone) => element.firstChild ?? show(element, log, gone) });

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
}

/** @type {(element: HTMLElement, log: StreamLogsRequest, gone: AbortSignal) => Promise<void>} */
function show(element, log, gone) {
  /** @param {string} name */
  function pane(name) {
    const save = () => download({ ...log, stream: name }).catch((error) => toast(`The download failed: ${messageOf(error)}`));
    return new Pane(name, button(`Download ${name}`, save));
  }

  const panes = { stdout: pane("stdout"), stderr: pane("stderr") };
  const status = Object.assign(document.createElement("p"), { role: "status" });
  element.append(panes.stdout.element, panes.stderr.element, status);
  return follow({ ...log, tail: tailLines, follow: true }, panes, (textContent) => Object.assign(status, { textContent }), gone);
}

/** Saves all that the node keeps of one stream, byte for byte. @param {StreamLogsRequest} log */
async function download(log) {
  const parts = [];
  for await (const { data } of stream("StreamLogs", log, {})) parts.push(new Blob([bytesOf(data)]));
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: [log.task, log.process, log.stream, "log"].filter(Boolean).join(".") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Resumes where it was cut off. A hidden tab gives its connection up.
 * @type {(request: StreamLogsRequest, panes: {stdout: Pane, stderr: Pane}, say: (text: string) => void, gone: AbortSignal) => Promise<void>}
 */
async function follow(request, panes, say, gone) {
  let nodeIsAway = false;
  while (!gone.aborted) {
    const attempt = new AbortController();
    const signal = AbortSignal.any([gone, attempt.signal]);
    const turned = new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { signal }));
    turned.then(() => attempt.abort());
    if (document.hidden) {
      await turned;
      continue;
    }
    try {
      for await (const { stderr, data, end } of stream("StreamLogs", request, { signal })) {
        // The server greets before it has reached the node.
        if (data || !nodeIsAway) say("Following…");
        if (!data) continue;
        request[stderr ? "stderrFrom" : "stdoutFrom"] = end;
        panes[stderr ? "stderr" : "stdout"].add(bytesOf(data), Number(end));
      }
      return say(request.stdoutFrom || request.stderrFrom ? "The task has ended." : "The task has ended without writing anything.");
    } catch (error) {
      if (signal.aborted) continue;
      nodeIsAway = codeOf(error) === "failed_precondition";
      if (!nodeIsAway && codeOf(error) !== "unavailable") return say(sentence(messageOf(error)));
      say(`${sentence(messageOf(error))} Trying again.`);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    } finally {
      attempt.abort();
    }
  }
}
