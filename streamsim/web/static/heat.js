// The selected id and its nearest neighbours, each against each.

import { post } from "./api.js";
import { byId, hint, html, note, table } from "./dom.js";
import { brief, clipped, nameOf } from "./format.js";
import { load as loadNeighbors, neighborQuestion } from "./neighbors.js";
import { Panel } from "./panel.js";
import { linkTo } from "./selection.js";

const NEIGHBORS = 6;
const SHADES = 4;
const panel = new Panel(byId("heat"), load, draw);

async function load(question) {
  const { own, found } = await loadNeighbors(question, NEIGHBORS);
  if (!found?.length) return { members: [] };
  const members = [own, ...found];
  const body = { ids: members.map(({ id }) => id), metric: question.metric };
  return { members, ...(await post(`/v1/${question.kind}/matrix`, body)) };
}

function draw({ members, values }) {
  if (!members.length) return hint("This needs some neighbours.");
  const apart = values.flatMap((row, at) => row.toSpliced(at, 1));
  const strongest = Math.max(...apart.map(Math.abs)) || 1;

  function cell(a, b, value) {
    if (a === b) return "";
    const shade = Math.ceil((SHADES * Math.abs(value)) / strongest);
    const attributes = {
      href: linkTo({ id: a.id, pair: b.id }),
      class: `shade-${shade} ${value < 0 ? "negative" : ""}`,
      title: `${nameOf(a)} and ${nameOf(b)}`,
      "data-key": JSON.stringify([a.id, b.id]),
    };
    return html("a", attributes, brief(value));
  }

  const rows = members.map((a, row) => [
    `${row + 1}. ${clipped(nameOf(a), 24)}`,
    ...members.map((b, column) => cell(a, b, values[row][column])),
  ]);
  return [
    table("heat", ["", ...members.map((_, at) => `${at + 1}`)], rows),
    note("Stronger colour is more alike, and orange is opposite. Choose a cell to open its pair."),
  ];
}

export function updateHeat(selection, info) {
  const wanted = selection.compared && selection.id !== null && info.ratings > 0;
  byId("heat-card").hidden = !wanted;
  if (wanted) panel.update(neighborQuestion(selection), info.position);
}
