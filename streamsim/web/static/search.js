// Finding a user or an item.

import { get } from "./api.js";
import { byId, hint, html, show, table } from "./dom.js";
import { count, nameOf } from "./format.js";
import { panel } from "./panel.js";
import { linkTo } from "./selection.js";

const SHOWN = 15;
const TYPING_PAUSE_MS = 150;
const REFRESH_MS = 5000; // a search scans ids, so it does not follow every event
const KINDS = { users: "Users", items: "Items" };

const [element, query] = [byId("matches"), byId("query")];

const update = panel(element, ({ kind, q }) => get(`/v1/${kind}/search`, { q, k: SHOWN }), draw);

function draw(matches, { kind, q, id }) {
  const rows = matches.map((match) => {
    const href = linkTo({ kind, id: match.id, pair: null });
    const link = html(
      "a",
      { href, title: match.id, "aria-current": match.id === id },
      nameOf(match),
    );
    return [link, count(match.ratings)];
  });
  const list = table("numbers choices", ["Name", "Ratings"], rows);
  show(element, rows.length ? list : hint(`No ${kind} match “${q}”.`));
  if (id === null && !q && matches.length) location.replace(linkTo({ kind, id: matches[0].id }));
}

export function updateSearch({ kind, id, metric }) {
  const tabs = Object.entries(KINDS).map(([each, title]) => {
    const href = linkTo(each === kind ? { kind } : { kind: each, id: null, pair: null });
    return html("a", { href, "aria-current": each === kind }, title);
  });
  show(byId("kinds"), tabs);
  // The metric is part of each link, so a change to it must redraw them.
  return update({ kind, id, metric, q: query.value.trim() }, Math.floor(Date.now() / REFRESH_MS));
}

/** Call `refresh` after typing. Enter opens the first match. */
export function onSearch(refresh) {
  let timer;
  query.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  query.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    await refresh();
    element.querySelector("a")?.click();
  });
}
