// Finding a user or an item.

import { get } from "./api.js";
import { byId, hint, html, note, show, table } from "./dom.js";
import { count } from "./format.js";
import { Panel } from "./panel.js";
import { chooseFor, entry, linkTo, otherKind } from "./selection.js";

export const TYPING_PAUSE_MS = 150;
const KINDS = { users: "Users", items: "Items" };

const [element, query] = [byId("matches"), byId("query")];
const panel = new Panel(element, load, draw, 15);

async function load({ kind, q }, k) {
  const [matches, others] = await Promise.all([
    get(`/v1/${kind}/search`, { q, k }),
    q ? get(`/v1/${otherKind(kind)}/search`, { q, k: 1 }) : [],
  ]);
  return { matches, others };
}

function draw({ matches, others }, { kind, q, id, hash }) {
  if (id === null && !q && matches.length) chooseFor({ hash }, { kind, id: matches[0].id });
  const [shown, more] = panel.page(matches);
  const rows = shown.map((match) => [
    entry(match, { kind, id: match.id, pair: null }, match.id === id),
    count(match.ratings),
  ]);
  const list = table("numbers choices", [q ? "Name" : "Most rated", "Ratings"], rows);
  const other = otherKind(kind);
  const elsewhere = others.map((match) =>
    note(`Among the ${other}: `, entry(match, { kind: other, id: match.id, pair: null })),
  );
  return [rows.length ? list : hint(`No ${kind} match “${q}”.`), more, elsewhere];
}

export function updateSearch({ kind, id, hash }, info) {
  const tabs = Object.entries(KINDS).map(([each, title]) => {
    const href = linkTo(each === kind ? { kind } : { kind: each, id: null, pair: null });
    return html("a", { href, "data-key": each, "aria-current": each === kind }, title);
  });
  show(byId("kinds"), tabs);
  const question = { kind, q: query.value.trim() };
  return panel.update(question, info.position, { ...question, id, hash });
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
