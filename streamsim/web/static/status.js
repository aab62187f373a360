// The space's throughput, lag, sizes and problems.

import { address, hasKey } from "./api.js";
import { byId, html, show, withCode } from "./dom.js";
import { bytes, compact, count, duration } from "./format.js";
import { fromZero, timeline } from "./timeline.js";

const STARTING =
  "The worker is starting. The first time on a machine, it compiles for up to a minute. " +
  "Ratings are kept, and will show when it is ready.";

const throughput = timeline(byId("throughput-chart"), compact, fromZero(10));
const lags = timeline(byId("lag-chart"), duration, fromZero(0.1));
let previous = null;

export function showStatus(info) {
  showCharts(info, performance.now());
  showFigures(info);

  const problems = [...info.problems, ...(info.worker_starting ? [STARTING] : [])];
  byId("problems").hidden = !problems.length;
  show(
    byId("problems"),
    problems.map((problem) => html("li", {}, withCode(problem))),
  );

  byId("empty").hidden = info.ratings > 0 || info.backlog > 0;
  show(byId("first-rating"), firstRating(info));
  show(byId("first-load"), `streamsim load ratings.csv --space ${info.space}`);
}

function showCharts({ events, lag_seconds: lag }, at) {
  // The count falls if the space is dropped or restored, and that is not a rate.
  const comparable = previous && events >= previous.events;
  const rate = comparable ? ((events - previous.events) * 1000) / (at - previous.at) : null;
  previous = { events, at };
  if (rate !== null) throughput.add(at, rate);
  lags.add(at, lag);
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
