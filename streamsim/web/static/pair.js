// The selected pair: its plot, its working and its shared ratings, and the choice of another.

import { ApiError, describe, get } from "./api.js";
import { byId, hint, html, show, table } from "./dom.js";
import { figure, fixed, nameOf } from "./format.js";
import { follow } from "./live.js";
import { MEASURES, WHY_UNDEFINED, working } from "./measures.js";
import { Panel } from "./panel.js";
import { scatter } from "./scatter.js";
import { linkTo, otherKind, singular } from "./selection.js";
import { TypingError, noSuch, prefill, resolve, suggest } from "./typing.js";

const [title, form, failure] = ["pair-title", "compare", "compared"].map(byId);
const fields = ["first", "second"].map(byId);
const panel = new Panel(byId("working"), load, draw, 4);
let current = null;

async function load(question) {
  if (!question) return {};
  const { kind, a, b, metric } = question;
  const [first, second, explanation, similarity] = await Promise.all([
    describe(kind, a),
    describe(kind, b),
    get(`/v1/${kind}/explain`, { a, b }),
    get(`/v1/${kind}/similarity`, { a, b, metric }),
  ]);
  // Pearson's value comes with its working, so the two agree even if a rating arrives in between.
  return { ...explanation, ...(metric === "pearson" ? {} : similarity), a: first, b: second };
}

function draw(pair, { kind, metric, info }) {
  const { a, b, shared } = pair;
  if (!a) return hint("Choose a neighbour, or name any two below, to see how they compare.");
  const unknown = [a, b].find(({ ratings }) => !ratings);
  if (unknown) return hint(`There is no ${singular(kind)} “${unknown.id}” with any ratings here.`);
  const names = { a: nameOf(a), b: nameOf(b) };
  show(title, html("b", {}, names.a), " and ", html("b", {}, names.b));
  if (!shared.length) return hint(`There is nothing to compare: ${WHY_UNDEFINED.no_overlap}.`);
  const steps = working(metric, { ...pair, names, kind, features: info[otherKind(kind)] });
  const plot =
    !MEASURES[metric].countsOnly && scatter(pair, names, info.scale ?? info.rating_range);
  const [shown, more] = panel.page(shared);
  return [html("div", { class: "working" }, plot, steps), sharedTable(shown, kind, metric), more];
}

function sharedTable(shared, kind, metric) {
  const headings = [kind === "users" ? "Item" : "User", "a", "b"];
  const deviations = metric === "pearson";
  const rows = shared.map((row) => [
    nameOf(row),
    ...[row.a, row.b].map(figure),
    ...(deviations ? [row.deviation_a, row.deviation_b, row.product].map(fixed) : []),
  ]);
  if (deviations) headings.push("a − mean", "b − mean", "Product");
  return html("div", { id: "shared" }, table("numbers", headings, rows));
}

export function updatePair(selection, info) {
  const { kind, id: a, pair: b, metric, compared } = selection;
  const question = a !== null && b !== null && compared && { kind, a, b, metric };
  if (current?.id !== a || current?.pair !== b) show(title, "Pair");
  current = selection;
  form.hidden = !compared;
  prefill(fields[0], a);
  prefill(fields[1], b);
  const update = (moment) => panel.update(question, moment, { ...selection, info });
  follow(question, update); // so that the working keeps up with the value above it
  update(info.position);
}

for (const field of fields) suggest(field, () => current.kind);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { kind } = current;
  try {
    const named = await Promise.all(fields.map((field) => resolve(kind, field.value)));
    const unknown = named.find((each) => each.similar);
    if (unknown) throw new TypingError(noSuch(kind, unknown));
    for (const field of fields) field.dataset.filled = field.value;
    show(failure);
    location.hash = linkTo({ kind, id: named[0].id, pair: named[1].id });
    title.scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof TypingError)) throw error;
    show(failure, error.message);
  }
});
