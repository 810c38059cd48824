// The room that is booked.

import { h } from "../dom.js";
import { actionButtons, change } from "./action.js";
import { absolute, amounts, count } from "./format.js";
import { card, muted, nodeLinks, roleLink, table } from "./layout.js";

/** @import { Child } from "../dom.js" */
/** @import { Visit } from "../live.js" */
/** @import { Reservation } from "../types.js" */

/** @param {Visit} visit */
export const loadReservations = async (visit) =>
  (await visit.seldom("reservations", 3000, () => visit.call("ListReservations", {})))?.reservations ?? [];

/** @type {(reservation: Reservation) => string} */
const nameOf = ({ spec }) => spec?.name ?? "";

/** @type {(reservation: Reservation) => Child} */
const room = ({ spec, missing }) => [
  spec && amounts(spec.resources) ? `${spec.instances ?? 1} × ${amounts(spec.resources)}` : "whole nodes",
  missing > 0 && h("small.refusal", {}, `${count(missing, "instance")} without a node`),
];

/** @type {(visit: Visit, reservations: Reservation[]) => Child} */
export function reservationsCard(visit, reservations) {
  const end = (/** @type {string} */ name) => ({
    verb: "Delete",
    subject: `reservation ${name}`,
    grave: true,
    effect: "Its room is anybody's again, and its jobs go on as ordinary ones.",
    change: () => change("DeleteReservation", { name }),
  });
  return (
    reservations.length > 0 &&
    card(
      "Reservations",
      false,
      table(reservations, nameOf, [
        ["Name", (one) => [nameOf(one), one.inForce && h("span.badge.good", {}, "in force")], "name"],
        ["For", ({ spec }) => (spec?.role ? roleLink(spec.role) : muted("maintenance"))],
        ["Room", room, "wraps"],
        ["Where", ({ nodes }) => nodeLinks(Object.keys(nodes)), "wraps"],
        ["When", ({ start = "", end: until = "" }) => [absolute(start), h("small.muted", {}, `until ${absolute(until)}`)]],
        ["In use", ({ used }) => muted(amounts(used)), "wraps extra"],
        ["", (one) => visit.identity.admin && actionButtons(visit, [end(nameOf(one))]), "number"],
      ]),
    )
  );
}
