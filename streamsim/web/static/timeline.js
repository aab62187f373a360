// A chart of one figure over the last minute.

import { show, svg } from "./dom.js";

const WINDOW_MS = 60_000;
const LONGEST_GAP_MS = 5000;
const MARGIN = { left: 46, right: 4, top: 8, bottom: 18 };

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

/** An axis that reaches at least `leastTop`, so that noise stays small. */
export const fromZero = (leastTop) => (values) => [0, roundedUp(Math.max(leastTop, ...values))];

/** Returns `{add(atMs, value), clear()}`. `axis(values)` gives the two ends of the axis. */
export function timeline(element, format, axis) {
  let samples = [];

  function draw() {
    const { width, height } = element.getBoundingClientRect();
    if (!width || !samples.length) return show(element);
    const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const [low, top] = axis(samples.map(({ value }) => value));
    const x = (at) => right - ((samples.at(-1).at - at) / WINDOW_MS) * (right - left);
    const y = (value) => floor - ((value - low) / (top - low)) * (floor - MARGIN.top);

    // The line breaks where nothing was measured, as during an outage.
    const runs = [];
    samples.forEach(({ at, value }, index) => {
      if (!index || at - samples[index - 1].at > LONGEST_GAP_MS) runs.push([]);
      runs.at(-1).push([x(at), y(value)]);
    });
    show(
      element,
      [low, (low + top) / 2, top].map((tick) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick && format(tick)),
      ]),
      svg("text", { x: left, y: height - 2 }, "1 min ago"),
      svg("text", { x: right, y: height - 2, "text-anchor": "end" }, "now"),
      runs.map((run) => {
        const outline = [[run[0][0], floor], ...run, [run.at(-1)[0], floor]];
        return [
          svg("polygon", { class: "area", points: outline.join(" ") }),
          svg("polyline", { class: "line", points: run.join(" ") }),
          svg("circle", { class: "now", cx: run.at(-1)[0], cy: run.at(-1)[1], r: 2.5 }),
        ];
      }),
    );
  }

  new ResizeObserver(draw).observe(element);
  return {
    add(at, value) {
      samples = [...samples.filter((sample) => at - sample.at <= WINDOW_MS), { at, value }];
      draw();
    },
    clear() {
      samples = [];
      draw();
    },
  };
}
