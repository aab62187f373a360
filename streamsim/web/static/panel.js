// A part of the page that is kept up to date from the service.

import { ApiError } from "./api.js";
import { hint, html, show, withCode } from "./dom.js";

const MOST_STALE_MS = 10_000; // labels and hidden ids change without moving the log's position
const BLANK_AFTER_MS = 250; // a quicker answer replaces the last one with no flicker
const SLOW_MS = 2500;
const MOST_SHOWN = 999;

export class Panel {
  #latest = null;
  #view = null;

  /**
   * `load(question, limit)` gives an answer, and `draw(answer, view)` what to show for it.
   * A list starts with `pageSize` entries. `load` is asked for one more, to tell if there is more.
   */
  constructor(element, load, draw, pageSize = 0) {
    Object.assign(this, { element, load, draw, pageSize, shown: pageSize });
    element.addEventListener("click", ({ target }) => target.matches(".more") && this.#showMore());
  }

  /**
   * A new question overtakes a request in flight, and the old answer is taken off. The same one is
   * asked again once `position` has moved, so slow answers never pile up. A new `view` only redraws.
   */
  update(question, position, view = question) {
    const [key, last] = [JSON.stringify(question), this.#latest];
    this.#view = view;
    if (key !== last?.key) {
      this.shown = this.pageSize;
      return this.#ask({ key, question, position });
    }
    if (last.answer) show(this.element, this.draw(last.answer, view));
    const fresh = last.position === position && performance.now() - last.at < MOST_STALE_MS;
    return last.pending || fresh ? last.done : this.#ask({ ...last, position });
  }

  /** The entries of a list that are to be shown, and the button for more of them. */
  page(entries) {
    const more = entries.length > this.shown && this.shown < MOST_SHOWN;
    const button = html(
      "button",
      { type: "button", class: "more quiet", "data-key": "" },
      "Show more",
    );
    return [entries.slice(0, this.shown), more && button];
  }

  #showMore() {
    this.shown = Math.min(MOST_SHOWN, 2 * this.shown + this.pageSize);
    this.#ask({ ...this.#latest });
  }

  #ask(request) {
    this.#latest = Object.assign(request, { at: performance.now(), pending: true });
    request.done = this.#answer(request);
    return request.done;
  }

  async #answer(request) {
    const isLatest = () => this.#latest === request;
    const isNew = !request.answer && !request.failed;
    this.element.ariaBusy = isNew;
    const timer = setTimeout(
      () => isLatest() && this.#showSlow(isNew),
      isNew ? BLANK_AFTER_MS : SLOW_MS,
    );
    try {
      request.answer = await this.load(request.question, this.shown + 1);
      if (isLatest()) show(this.element, this.draw(request.answer, this.#view));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      Object.assign(request, { at: -Infinity, answer: null, failed: true });
      const message = ["Could not load this: ", withCode(error.message)];
      if (isLatest()) show(this.element, html("p", { class: "hint error" }, message));
    } finally {
      clearTimeout(timer);
      request.pending = false;
      if (isLatest()) this.element.ariaBusy = false;
    }
  }

  #showSlow(isNew) {
    this.element.ariaBusy = true;
    if (isNew) show(this.element, hint("Loading…"));
  }
}
