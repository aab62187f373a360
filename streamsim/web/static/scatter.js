// A pair's shared ratings, with the least-squares line through them.

import { svg } from "./dom.js";
import { clipped, compact, count, figure } from "./format.js";

const [WIDTH, HEIGHT] = [320, 316];
const [LEFT, TOP, SIDE] = [46, 4, 270];
const STARS = 10; // the widest scale that is always shown whole
const SKEW = 20; // times the median

/** The distinct points, each with how many times it occurs, the largest first. */
function gather(shared) {
  const points = new Map();
  for (const { a, b } of shared) {
    const key = `${a} ${b}`;
    points.set(key, { a, b, times: (points.get(key)?.times ?? 0) + 1 });
  }
  return [...points.values()].sort((p, q) => q.times - p.times);
}

function ticks(low, high, leastStep) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const round = unit * [1, 2, 5, 10, 20].find((each) => (high - low) / (each * unit) <= 6);
  const step = Math.max(leastStep, round);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/**
 * One side's axis. It has the range of all ratings, so that it holds still while points move, unless
 * that would crowd them. Counts that run over several powers of ten get a logarithmic one.
 */
function axis(values, range) {
  const sorted = values.toSorted((p, q) => p - q);
  let [least, greatest] = [sorted[0], sorted.at(-1)];
  if (range[1] - range[0] <= Math.max(STARS, 3 * (greatest - least))) {
    [least, greatest] = [Math.min(least, range[0]), Math.max(greatest, range[1])];
  }
  const isLog = least > 0 && greatest > SKEW * sorted[sorted.length >> 1];
  const [warp, unwarp] = isLog ? [Math.log10, (v) => 10 ** v] : [Number, Number];
  const padding = (warp(greatest) - warp(least)) * 0.08 || 1;
  const [low, high] = [warp(least) - padding, warp(greatest) + padding];
  return {
    isLog,
    ticks: ticks(low, high, isLog ? 1 : 0).map(unwarp),
    place: (rating) => ((warp(rating) - low) / (high - low)) * SIDE,
  };
}

export function scatter({ shared, stats }, names, range) {
  const points = gather(shared);
  const [across, up] = ["a", "b"].map((side) =>
    axis(
      shared.map((row) => row[side]),
      range,
    ),
  );
  const [x, y] = [across.place, (rating) => SIDE - up.place(rating)];
  const fitted = (a) => stats.mean_b + (stats.cov / stats.var_a) * (a - stats.mean_a);
  const radius = Math.min(4.5, 15 / Math.sqrt(points[0].times));

  const text = (tick) => (Math.abs(tick) < 1000 ? figure(tick) : compact(tick));
  const axes = [
    across.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${x(tick)} 0V${SIDE}` }),
      svg("text", { x: x(tick), y: SIDE + 16, "text-anchor": "middle" }, text(tick)),
    ]),
    up.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M0 ${y(tick)}H${SIDE}` }),
      svg("text", { x: -7, y: y(tick) + 4, "text-anchor": "end" }, text(tick)),
    ]),
  ];
  const dots = points.map(({ a, b, times }) => {
    const dot = { class: "dot", cx: x(a), cy: y(b), r: Math.max(2, radius * Math.sqrt(times)) };
    return svg("circle", dot, svg("title", {}, `${figure(a)} and ${figure(b)}, × ${count(times)}`));
  });
  const [from, to] = [-1, 1].map((side) => stats.mean_a + side * 20 * stats.sd_a);
  const line =
    stats.var_a > 0 &&
    !(across.isLog || up.isLog) &&
    svg("line", { class: "fit", x1: x(from), y1: y(fitted(from)), x2: x(to), y2: y(fitted(to)) });
  const title = (text, transform) =>
    svg("text", { class: "axis", "text-anchor": "middle", transform }, clipped(text, 34));

  const label = `Scatter plot of ${count(stats.n)} shared ratings. Larger dots are repeated.`;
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
