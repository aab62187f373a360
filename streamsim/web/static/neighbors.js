// The users or items most like the selected one.

import { get, labels } from "./api.js";
import { byId, hint, html, show, table } from "./dom.js";
import { count, fixed, nameOf } from "./format.js";
import { panel } from "./panel.js";
import { isCompared, linkTo } from "./selection.js";

const SHOWN = 8;
const [element, metricChoice] = [byId("neighbors"), byId("metric")];

async function load({ kind, id, metric, compared }) {
  if (id === null) return {};
  const [name, found] = await Promise.all([
    labels(kind, [id]),
    compared ? get(`/v1/${kind}/neighbors`, { id, metric, k: SHOWN }) : [],
  ]);
  return { name: name(id), found };
}

function draw({ name, found }, question) {
  show(byId("neighbors-title"), name ? ["Neighbours of ", html("b", {}, name)] : "Neighbours");
  show(element, contents(found, question));
}

function contents(found, { kind, id, pair, compared }) {
  if (!compared) {
    const command = html("code", {}, "streamsim rebuild --compare both");
    return hint(`This space does not compare ${kind}. To keep their pairs too, run `, command, ".");
  }
  if (id === null) return hint(`Choose one of the ${kind} to see its neighbours.`);
  if (!found.length) return hint("No neighbours by this metric yet. It needs more shared ratings.");
  const rows = found.map((each) => {
    const link = {
      href: linkTo({ pair: each.id }),
      title: each.id,
      "aria-current": each.id === pair,
    };
    return [
      html("a", link, nameOf(each)),
      fixed(each.score),
      fixed(each.value),
      count(each.overlap),
    ];
  });
  return [
    table("numbers choices", ["Name", "Score", "Value", "Overlap"], rows),
    html("p", { class: "note" }, "The score discounts a small overlap."),
  ];
}

const update = panel(element, load, draw);

export function updateNeighbors(selection, info) {
  const compared = isCompared(info, selection.kind);
  if (metricChoice.value !== selection.metric) metricChoice.value = selection.metric;
  metricChoice.hidden = !compared;
  return update({ ...selection, compared }, info.position);
}

metricChoice.addEventListener("change", () => {
  location.replace(linkTo({ metric: metricChoice.value }));
});
