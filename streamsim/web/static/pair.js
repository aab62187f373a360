// The selected pair: its plot, its working and its shared ratings.

import { get, labels } from "./api.js";
import { byId, hint, html, show, table } from "./dom.js";
import { count, figure, fixed, nameOf } from "./format.js";
import { panel } from "./panel.js";
import { offerRating } from "./rate.js";
import { scatter } from "./scatter.js";
import { isCompared } from "./selection.js";
import { WHY_UNDEFINED, working } from "./working.js";

const MOST_ROWS = 200;
const [element, detail] = [byId("working"), byId("pair-detail")];

async function load(question) {
  if (!question) return null;
  const { kind, a, b } = question;
  const [explanation, name] = await Promise.all([
    get(`/v1/${kind}/explain`, { a, b }),
    labels(kind, [a, b]),
  ]);
  return { explanation, names: { a: name(a), b: name(b) } };
}

function clear() {
  show(byId("pair-title"), "Pair");
  show(byId("r"));
  detail.hidden = true;
}

function draw(answer, question) {
  if (!answer) {
    clear();
    show(
      element,
      hint("Choose a neighbour to see the ratings that the two share, and the working to r."),
    );
    return;
  }
  const { explanation, names } = answer;
  const { shared, stats, value, reason } = explanation;
  show(byId("pair-title"), html("b", {}, names.a), " and ", html("b", {}, names.b));
  show(byId("r"), value === null ? "r is undefined" : `r = ${fixed(value)}`);
  if (shared.length) {
    const caption = html("figcaption", { class: "note" }, "Larger dots are repeated points.");
    const plot = html("figure", {}, scatter(explanation, names, question.range), caption);
    show(element, html("div", { class: "working" }, plot, working(stats)));
  } else {
    show(element, hint(`There is nothing to plot: ${WHY_UNDEFINED[reason]}.`));
  }
  detail.hidden = false;
  byId("shared").hidden = !shared.length;
  show(byId("shared"), sharedTable(shared, question.kind));
  offerRating(question, names, shared.slice(0, MOST_ROWS));
}

function sharedTable(shared, kind) {
  const headings = [
    kind === "users" ? "Item" : "User",
    "a",
    "b",
    "a − mean",
    "b − mean",
    "Product",
  ];
  const rows = shared
    .slice(0, MOST_ROWS)
    .map((row) => [
      nameOf(row),
      ...[row.a, row.b].map(figure),
      ...[row.deviation_a, row.deviation_b, row.product].map(fixed),
    ]);
  const rest = shared.length - rows.length;
  return [
    table("numbers", headings, rows),
    rest > 0 &&
      html("p", { class: "note" }, `And ${count(rest)} more, which the plot and r include.`),
  ];
}

const update = panel(element, load, draw, clear);

export function updatePair({ kind, id, pair }, info) {
  const open = id !== null && pair !== null && isCompared(info, kind);
  const { scale, rating_range: seen, position } = info;
  return update(open && { kind, a: id, b: pair, scale, range: scale ?? seen }, position);
}
