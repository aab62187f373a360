// What the selected user might like, and why.

import { get, labels } from "./api.js";
import { byId, hint, html, show } from "./dom.js";
import { nameOf } from "./format.js";
import { panel } from "./panel.js";
import { linkTo } from "./selection.js";

const SHOWN = 4;
const SOURCES = {
  similar_users: "Liked by similar users",
  similar_items: "Similar to items they rated",
  own: "Rated before",
  popular: "Popular",
};
const element = byId("recommendations");

async function load({ user }) {
  const found = await get("/v1/recommend", { user, k: SHOWN });
  return {
    found,
    name: await labels(
      "items",
      found.flatMap(({ because }) => because),
    ),
  };
}

function draw({ found, name }) {
  const entries = found.map((each) => {
    const href = linkTo({ kind: "items", id: each.id, pair: null });
    const because = each.because.map(name).join(", ");
    const reason = because ? `Because of ${because}` : SOURCES[each.source];
    return html("li", {}, html("a", { href }, nameOf(each)), html("p", { class: "note" }, reason));
  });
  const list = html("ol", { class: "recommendations" }, entries);
  show(element, entries.length ? list : hint("Nothing is left to recommend to this user."));
}

const update = panel(element, load, draw);

export function updateRecommendations({ kind, id, metric }, info) {
  const wanted = kind === "users" && id !== null;
  byId("recommended").hidden = !wanted;
  // The metric is part of each link, so a change to it must redraw them.
  if (wanted) update({ user: id, metric }, info.position);
}
