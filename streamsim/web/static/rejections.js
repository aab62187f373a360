// The latest events that were set aside, newest first.

import { get } from "./api.js";
import { byId, hint, html } from "./dom.js";
import { Panel } from "./panel.js";

const panel = new Panel(byId("rejections"), (_, limit) => get("/v1/rejected", { limit }), draw, 8);

function entry({ position, reason, fields }) {
  const loggedAt = new Date(Number.parseInt(position, 10)).toLocaleString();
  const event = Object.entries(fields)
    .map((field) => field.join("="))
    .join("  ");
  const when = html("span", { class: "muted" }, loggedAt);
  return html("li", {}, when, html("div", {}, html("p", {}, reason), html("code", {}, event)));
}

function draw(found) {
  if (!found.length) return hint("None. Invalid events in the log are listed here.");
  const [shown, more] = panel.page(found.toReversed());
  return [html("ul", { class: "rejections" }, shown.map(entry)), more];
}

export const updateRejections = (info) => panel.update(null, info.rejected);
