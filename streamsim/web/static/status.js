// The space's throughput, lag, sizes and problems.

import { address, hasKey } from "./api.js";
import { byId, html, show } from "./dom.js";
import { bytes, compact, count, duration } from "./format.js";
import { timeline } from "./timeline.js";

const NO_WORKER = "Events are waiting and no worker is running; start one with `streamsim worker`.";

const addThroughput = timeline(byId("throughput-chart"), compact, 10);
const addLag = timeline(byId("lag-chart"), duration, 0.1);
let previous = null;

export function showStatus(info) {
  const compared = info.compare === "both" ? "users and items" : info.compare;
  show(byId("space"), html("b", {}, info.space), ` · compares ${compared}`);
  showCharts(info, performance.now());
  showFigures(info);

  const problems = [...info.problems, ...(info.backlog && !info.workers ? [NO_WORKER] : [])];
  byId("problems").hidden = !problems.length;
  show(
    byId("problems"),
    problems.map((problem) => html("li", {}, problem)),
  );

  byId("empty").hidden = info.ratings > 0;
  if (!info.ratings) show(byId("first-rating"), firstRating(info));
}

function showCharts({ events, lag_seconds: lag }, at) {
  // The count falls if the space is dropped or restored, and that is not a rate.
  const comparable = previous && events >= previous.events;
  const rate = comparable ? ((events - previous.events) * 1000) / (at - previous.at) : null;
  previous = { events, at };
  if (rate !== null) addThroughput(at, rate);
  addLag(at, lag);
  show(byId("throughput"), count(rate), html("small", {}, " events/s"));
  show(byId("lag"), duration(lag));
}

function showFigures(info) {
  const size = (value) => (value < 1e6 ? count(value) : compact(value));
  const figures = {
    Users: size(info.users),
    Items: size(info.items),
    Ratings: size(info.ratings),
    Rejected: size(info.rejected),
    Backlog: size(info.backlog),
    Workers: size(info.workers),
    Memory: bytes(info.memory_used_bytes),
    Headroom: bytes(info.memory_headroom_bytes),
  };
  const entry = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  show(byId("figures"), [...Object.entries(figures).map(entry), ...wideFigure(info)]);
}

function wideFigure({ wide, wide_users: users, wide_items: items, wide_reason: reason }) {
  if (!wide) return [];
  const some = (n, noun) => (n ? [`${count(n)} ${noun}${n === 1 ? "" : "s"}`] : []);
  const which = [...some(users, "user"), ...some(items, "item")].join(" and ");
  const why = reason === "memory" ? "as memory is short" : "for having many ratings";
  const label = html("dt", {}, `Wide, ${why}: added to pairs when they are read`);
  return [html("div", { id: "wide" }, label, html("dd", {}, which))];
}

function firstRating({ scale }) {
  const rating = { user: "ann", item: "Dune", rating: scale?.[1] ?? 5 };
  return [
    `curl '${address("/v1/ratings")}'`,
    ...(hasKey() ? ['-H "Authorization: Bearer $STREAMSIM_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d '${JSON.stringify(rating)}'`,
  ].join(" \\\n  ");
}
