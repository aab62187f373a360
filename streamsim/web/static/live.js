// The selected pair's value, which the service sends whenever it changes, and its last minute.

import { ApiError, events } from "./api.js";
import { byId, html, show } from "./dom.js";
import { brief, fixed } from "./format.js";
import { MEASURES } from "./measures.js";
import { timeline } from "./timeline.js";

const [heading, element] = [byId("r"), byId("pair-chart")];
const chart = timeline(element, brief, axis);
let stream = null;

function axis(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return [Math.floor(low * 25 - 0.01) / 25, Math.ceil(high * 25 + 0.01) / 25];
}

async function listen(mine, { kind, ...parameters }) {
  const name = MEASURES[parameters.metric]?.name;
  try {
    for await (const { value } of events(`/v1/${kind}/watch`, parameters, mine.stop.signal)) {
      if (stream !== mine) break;
      mine.value = value;
      show(heading, html("small", {}, name, " "), value === null ? "undefined" : fixed(value));
      mine.onChange(value);
      if (value !== null) chart.add(performance.now(), value);
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
  }
  mine.ended = true;
  if (stream === mine) show(heading);
}

/** Call it at each poll, which also extends the line and reopens a stream that has ended. */
export function follow(question, onChange) {
  const key = JSON.stringify(question);
  if (stream?.key === key && !stream.ended) {
    stream.onChange = onChange;
    if (Number.isFinite(stream.value)) chart.add(performance.now(), stream.value);
    return;
  }
  if (stream?.key !== key) chart.clear();
  stream?.stop.abort();
  show(heading);
  element.toggleAttribute("hidden", !question);
  stream = { key, onChange, stop: new AbortController() };
  if (question) listen(stream, question);
}

// A browser has few connections to one site, and tabs in the background would use them up.
document.addEventListener("visibilitychange", () => document.hidden && stream?.stop.abort());
