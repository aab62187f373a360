// A pair's shared ratings, with the least-squares line through them.

import { svg } from "./dom.js";
import { clipped, compact, count, figure } from "./format.js";

const [WIDTH, HEIGHT] = [320, 316];
const [LEFT, TOP, SIDE] = [46, 4, 270];

/** The distinct points, each with how many times it occurs, the largest first. */
function gather(shared) {
  const points = new Map();
  for (const { a, b } of shared) {
    const key = `${a} ${b}`;
    points.set(key, { a, b, times: (points.get(key)?.times ?? 0) + 1 });
  }
  return [...points.values()].sort((p, q) => q.times - p.times);
}

function ticks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10, 20].find((each) => (high - low) / (each * unit) <= 6);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** `range` is that of all ratings, so that the axes hold still while points move. */
export function scatter({ shared, stats }, names, range) {
  const points = gather(shared);
  const least = points.reduce((most, { a, b }) => Math.min(most, a, b), range[0]);
  const greatest = points.reduce((most, { a, b }) => Math.max(most, a, b), range[1]);
  const padding = (greatest - least) * 0.08 || 1;
  const [low, high] = [least - padding, greatest + padding];
  const x = (rating) => ((rating - low) / (high - low)) * SIDE;
  const y = (rating) => SIDE - x(rating);
  const fitted = (a) => stats.mean_b + (stats.cov / stats.var_a) * (a - stats.mean_a);
  const radius = Math.min(4.5, 15 / Math.sqrt(points[0].times));

  const axes = ticks(low, high).map((tick) => {
    const text = Math.abs(tick) < 10_000 ? figure(tick) : compact(tick);
    return [
      svg("path", { class: "grid", d: `M${x(tick)} 0V${SIDE}M0 ${y(tick)}H${SIDE}` }),
      svg("text", { x: x(tick), y: SIDE + 16, "text-anchor": "middle" }, text),
      svg("text", { x: -7, y: y(tick) + 4, "text-anchor": "end" }, text),
    ];
  });
  const dots = points.map(({ a, b, times }) => {
    const dot = { class: "dot", cx: x(a), cy: y(b), r: Math.max(2, radius * Math.sqrt(times)) };
    return svg("circle", dot, svg("title", {}, `${figure(a)} and ${figure(b)}, × ${count(times)}`));
  });
  const line =
    stats.var_a > 0 &&
    svg("line", { class: "fit", x1: 0, y1: y(fitted(low)), x2: SIDE, y2: y(fitted(high)) });
  const title = (text, transform) =>
    svg("text", { class: "axis", "text-anchor": "middle", transform }, clipped(text, 34));

  const label = `Scatter plot of ${count(stats.n)} shared ratings`;
  return svg(
    "svg",
    { class: "scatter", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    svg(
      "g",
      { transform: `translate(${LEFT} ${TOP})` },
      svg("rect", { class: "grid", width: SIDE, height: SIDE, rx: 4 }),
      axes,
      title(`a: ${names.a}`, `translate(${SIDE / 2} ${SIDE + 36})`),
      title(`b: ${names.b}`, `translate(-34 ${SIDE / 2}) rotate(-90)`),
      svg("svg", { width: SIDE, height: SIDE }, line, dots), // an inner svg clips the line
    ),
  );
}
