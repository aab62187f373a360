// A part of the page that is kept up to date from the service.

import { ApiError } from "./api.js";
import { html, show } from "./dom.js";

const MOST_STALE_MS = 10_000; // labels and hidden ids change without moving the log's position

/**
 * Returns `update(question, position)`, which calls `load(question)` and then
 * `draw(answer, question)`. A new question overtakes a request in flight. The same one waits for
 * it, and is only asked again once the log has moved, so slow answers never pile up.
 */
export function panel(element, load, draw, onFailure = () => {}) {
  let latest = null;

  async function run(mine, question) {
    try {
      const answer = await load(question);
      if (latest === mine) draw(answer, question);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (latest !== mine) return;
      mine.at = -Infinity;
      show(element, html("p", { class: "hint error" }, `Could not load this: ${error.message}`));
      onFailure();
    } finally {
      mine.pending = false;
    }
  }

  return (question, position) => {
    const key = JSON.stringify(question);
    if (latest?.key === key) {
      const fresh = latest.position === position && performance.now() - latest.at < MOST_STALE_MS;
      if (latest.pending || fresh) return latest.done;
    }
    const mine = (latest = { key, position, at: performance.now(), pending: true });
    mine.done = run(mine, question);
    return mine.done;
  };
}
