// A chart of one figure over the last minute.

import { show, svg } from "./dom.js";

const WINDOW_MS = 60_000;
const LONGEST_GAP_MS = 5000;
const MARGIN = { left: 46, right: 4, top: 8, bottom: 18 };

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= value);
}

/** Returns `add(atMs, value)`. The axis reaches at least `leastTop`, so that noise stays small. */
export function timeline(element, format, leastTop) {
  let samples = [];

  function draw() {
    const { width, height } = element.getBoundingClientRect();
    if (!width) return;
    const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const top = roundedUp(Math.max(leastTop, ...samples.map(({ value }) => value)));
    const x = (at) => right - ((samples.at(-1).at - at) / WINDOW_MS) * (right - left);
    const y = (value) => floor - (value / top) * (floor - MARGIN.top);

    // The line breaks where nothing was measured, as during an outage.
    const runs = [];
    samples.forEach(({ at, value }, index) => {
      if (!index || at - samples[index - 1].at > LONGEST_GAP_MS) runs.push([]);
      runs.at(-1).push([x(at), y(value)]);
    });
    show(
      element,
      [0, top / 2, top].map((tick) => [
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
        ];
      }),
    );
  }

  new ResizeObserver(draw).observe(element);
  return (at, value) => {
    samples = [...samples.filter((sample) => at - sample.at <= WINDOW_MS), { at, value }];
    draw();
  };
}
