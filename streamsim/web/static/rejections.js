// The latest events that were set aside, newest first.

import { get } from "./api.js";
import { byId, hint, html, show } from "./dom.js";
import { panel } from "./panel.js";

const SHOWN = 8;
const element = byId("rejections");

function entry({ position, reason, fields }) {
  const loggedAt = new Date(Number.parseInt(position, 10)).toLocaleString();
  const event = Object.entries(fields)
    .map((field) => field.join("="))
    .join("  ");
  const when = html("span", { class: "muted" }, loggedAt);
  return html("li", {}, when, html("div", {}, html("p", {}, reason), html("code", {}, event)));
}

const update = panel(
  element,
  () => get("/v1/rejected", { limit: SHOWN }),
  (found) => {
    const list = html("ul", { class: "rejections" }, found.toReversed().map(entry));
    show(element, found.length ? list : hint("None. Invalid events in the log are listed here."));
  },
);

export const updateRejections = (info) => update(null, info.rejected);
