// What shows above a view: a dialog, or a passing message.

import { byId, h, render } from "../dom.js";
import { prose } from "./layout.js";

let fading = 0;

/** @param {string} text */
export function toast(text) {
  render(byId("toast"), h("p", {}, prose(text)));
  clearTimeout(fading);
  fading = setTimeout(() => render(byId("toast")), 6000);
}

/** Opens a dialog, which Escape and a change of address close. @param {string} title */
export function openDialog(title) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const close = () => dialog.close();
  dialog.setAttribute("aria-label", title);
  addEventListener("hashchange", close);
  dialog.onclose = () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  };
  return dialog;
}
