// What the selected user might like, or what goes with the selected item. Both take tag filters.

import { describe, get, labels, post } from "./api.js";
import { byId, hint, html, note, show } from "./dom.js";
import { Panel } from "./panel.js";
import { entry, filters, linkTo } from "./selection.js";

const SOURCES = {
  similar_users: "Liked by similar users",
  similar_items: "Similar to items they rated",
  own: "Rated before",
  popular: "Popular",
};
const panel = new Panel(byId("suggestions"), load, draw, 4);
const tagFields = ["tag", "without"].map(byId);
const seenTags = new Set();

async function load({ kind, id, ...tagged }, k) {
  if (id === null || !(await describe(kind, id)).ratings) return { found: null };
  const found = await (kind === "users"
    ? get("/v1/recommend", { user: id, k, ...tagged })
    : get("/v1/items/related", { id, k, ...tagged }));
  const [name, tags] = await Promise.all([
    labels("items", [...new Set(found.flatMap(({ because }) => because ?? []))]),
    post("/v1/items/tags", { ids: found.map((each) => each.id) }),
  ]);
  return { found, name, tags: new Map(Object.entries(tags)) };
}

function draw({ found, name, tags }, { tag, without }) {
  if (!found) return hint("Choose a user or an item that has ratings.");
  if (!found.length) return hint(tag || without ? "Nothing passes the filter." : "Nothing yet.");
  for (const each of [...tags.values()].flat()) seenTags.add(each);
  show(
    byId("tags"),
    [...seenTags].sort().map((value) => html("option", { value })),
  );
  const [shown, more] = panel.page(found);
  const entries = shown.map(({ because = [], source, ...item }) => {
    const reasons = because.map((id) => html("span", { class: "chip" }, name(id)));
    return html(
      "li",
      {},
      entry(item, { kind: "items", id: item.id, pair: null }),
      html("span", { class: "note tags" }, tags.get(item.id)?.join(" · ")),
      source && note(reasons.length ? ["Because of ", reasons] : SOURCES[source]),
    );
  });
  return [html("ol", { class: "suggestions" }, entries), more];
}

export function updateSuggestions(selection, info) {
  const { kind, id } = selection;
  show(
    byId("suggestions-title"),
    kind === "users" ? "Recommended" : "People who liked it also liked",
  );
  for (const field of tagFields) {
    if (document.activeElement !== field) field.value = selection[field.id] ?? "";
  }
  panel.update({ kind, id, ...filters(selection) }, info.position, selection);
}

for (const field of tagFields) {
  field.addEventListener("change", () => {
    location.replace(linkTo({ [field.id]: field.value.trim() || null }));
  });
}
