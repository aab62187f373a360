// The users or items most like the selected one.

import { describe, get } from "./api.js";
import { byId, hint, html, note, show, table, withCode } from "./dom.js";
import { count, fixed, nameOf } from "./format.js";
import { MEASURES } from "./measures.js";
import { Panel } from "./panel.js";
import { chooseFor, entry, filters, linkTo, otherKind, singular } from "./selection.js";

const [title, metricChoice] = [byId("neighbors-title"), byId("metric")];
const panel = new Panel(byId("neighbors"), load, draw, 8);
let titled = null; // the id that the title names

/** The question that `/neighbors` is asked for a selection. Tags filter only items. */
export function neighborQuestion(selection) {
  const { kind, id, metric, compared } = selection;
  return { kind, id, metric, compared, ...(kind === "items" ? filters(selection) : {}) };
}

export async function load({ kind, compared, ...parameters }, k) {
  if (parameters.id === null) return {};
  const [own, found] = await Promise.all([
    describe(kind, parameters.id),
    compared ? get(`/v1/${kind}/neighbors`, { ...parameters, k }) : [],
  ]);
  return { own, found };
}

function draw({ own, found }, view) {
  const { kind, id, pair, compared } = view;
  if (id === null) return hint(`Choose one of the ${kind} to see its neighbours.`);
  if (!own.ratings) return hint(`There is no ${singular(kind)} “${id}” with any ratings here.`);
  show(title, "Neighbours of ", html("b", {}, nameOf(own)));
  if (!compared) {
    const command = `streamsim rebuild --compare both --space ${view.info.space}`;
    return hint(withCode(`This space does not compare ${kind}. To do so, run \`${command}\`.`));
  }
  if (!found.length) return hint(whyNone(view));
  if (pair === null) chooseFor(view, { pair: found[0].id });
  const [shown, more] = panel.page(found);
  const rows = shown.map((each) => [
    entry(each, { pair: each.id }, each.id === pair),
    ...[each.score, each.value].map(fixed),
    count(each.overlap),
  ]);
  const score =
    view.metric === "loglikelihood"
      ? "Score is G, the strength of the evidence."
      : "Score is the value, marked down when the overlap is small.";
  return [
    table("numbers choices", ["Name", "Score", "Value", "Overlap"], rows),
    more,
    note(`Value is the measure itself. Overlap is how many ${otherKind(kind)} both have. ${score}`),
  ];
}

function whyNone({ kind, metric, tag, without, info }) {
  if (kind === "items" && (tag || without)) return "No neighbour passes the tag filter below.";
  if (MEASURES[metric]?.needsSpread && info.usual_metric !== "pearson") {
    return `${MEASURES[metric].name} needs ratings that vary. Choose Binary cosine or Jaccard.`;
  }
  const shared = MEASURES[metric]?.needsSpread ? "two ratings that differ" : "a rating";
  return `No neighbours yet: no other ${singular(kind)} shares ${shared} with this one.`;
}

export function updateNeighbors(selection, info) {
  if (titled !== selection.id) show(title, "Neighbours");
  titled = selection.id;
  if (metricChoice.value !== selection.metric) metricChoice.value = selection.metric;
  metricChoice.hidden = !selection.compared;
  panel.update(neighborQuestion(selection), info.position, { ...selection, info });
}

show(
  metricChoice,
  Object.entries(MEASURES).map(([value, { name }]) => html("option", { value }, name)),
);
metricChoice.addEventListener("change", () => {
  location.replace(linkTo({ metric: metricChoice.value }));
});
