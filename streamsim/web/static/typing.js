// Fields in which a user or an item is typed, by its id or by its label.

import { get } from "./api.js";
import { html, show } from "./dom.js";
import { nameOf } from "./format.js";
import { TYPING_PAUSE_MS } from "./search.js";
import { singular } from "./selection.js";

const MOST_MATCHES = 1000;
const MOST_OFFERED = 8;

/** What was typed cannot be used. Its message says why. */
export class TypingError extends Error {}

/** `{id, label}` for some text. If none has it as its id or label, there is `similar` too. */
export async function resolve(kind, typed) {
  const text = typed.trim().normalize();
  if (!text) throw new TypingError(`Name the ${singular(kind)}.`);
  const matches = await get(`/v1/${kind}/search`, { q: typed, k: MOST_MATCHES });
  const byId = [typed, text].map((id) => matches.find((each) => each.id === id)).find(Boolean);
  const byLabel = matches.filter(({ label }) => label?.toLowerCase() === text.toLowerCase());
  if (!byId && byLabel.length > 1) {
    const ids = byLabel.map(({ id }) => `“${id}”`).join(", ");
    throw new TypingError(`Several ${kind} are called “${text}”. Type one of their ids: ${ids}.`);
  }
  return byId ?? byLabel[0] ?? { id: text, label: null, similar: matches };
}

export function noSuch(kind, { id, similar }) {
  const nearest = similar.find((each) => each.id.toLowerCase() === id.toLowerCase()) ?? similar[0];
  const offer = nearest ? ` Did you mean “${nameOf(nearest)}”?` : "";
  return `There is no ${singular(kind)} “${id}”.${offer}`;
}

/** Offer matches while a field is typed in. `kindOf()` says what it holds. */
export function suggest(input, kindOf) {
  let timer;
  async function offer() {
    const parameters = { q: input.value, k: MOST_OFFERED };
    const matches = await get(`/v1/${kindOf()}/search`, parameters).catch(() => []);
    show(
      input.list,
      matches.map(({ id, label }) => html("option", { value: id, label })),
    );
  }
  for (const type of ["focus", "input"]) {
    input.addEventListener(type, () => {
      clearTimeout(timer);
      timer = setTimeout(offer, TYPING_PAUSE_MS);
    });
  }
}

/** Fill a field in, unless someone has typed in it. */
export function prefill(input, text) {
  if (document.activeElement !== input && input.value === (input.dataset.filled ?? "")) {
    input.value = input.dataset.filled = text ?? "";
  }
}
