// The form that adds or changes a rating for one member of the selected pair.

import { rate } from "./api.js";
import { byId, html, show } from "./dom.js";

const [form, outcome] = ["rate", "outcome"].map(byId);
const [member, other, rating] = ["member", "other", "rating"].map(byId);
let pair = null;
let sending = false;

function say(text, className = "note") {
  outcome.className = className;
  show(outcome, text);
}

/** Fit the form to a pair. What has been typed stays until the pair is another. */
export function offerRating({ kind, a, b, scale }, names, shared) {
  show(
    member,
    ["a", "b"].map((side) => html("option", { value: side }, names[side])),
  );
  show(
    byId("others"),
    shared.map(({ id, label }) => html("option", { value: id, label })),
  );
  [rating.min, rating.max] = scale ?? ["", ""];
  rating.placeholder = scale?.join(" to ") ?? "";
  if (pair?.kind === kind && pair.a === a && pair.b === b) return;
  pair = { kind, a, b };
  show(byId("member-label"), kind === "users" ? "User" : "Item");
  show(byId("other-label"), kind === "users" ? "Item id" : "User id");
  form.reset();
  other.value = shared[0]?.id ?? "";
  say("Add or change a rating, and watch r move. It is stored like any other.");
}

/** Call `refresh` after each rating that is added. */
export function onRated(refresh) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending) return; // disabling the button instead would drop the keyboard's focus
    sending = true;
    const ids = [pair[member.value], other.value];
    const [user, item] = pair.kind === "users" ? ids : ids.reverse();
    const value = rating.valueAsNumber;
    say("Sending…");
    try {
      const visible = await rate({ user, item, rating: value });
      say(
        visible ? `${user} rated ${item} ${value}.` : "Logged. It shows once a worker applies it.",
      );
      refresh();
    } catch (error) {
      say(error.message, "note error");
    } finally {
      sending = false;
    }
  });
}
