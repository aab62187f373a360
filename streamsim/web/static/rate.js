// The form that adds, changes or removes a rating.

import { ApiError, get, rate } from "./api.js";
import { byId, show, withCode } from "./dom.js";
import { nameOf } from "./format.js";
import { TypingError, noSuch, prefill, resolve, suggest } from "./typing.js";

const [form, outcome, rating] = ["rate", "outcome", "rating"].map(byId);
const fields = { users: byId("user"), items: byId("item") };
let adds = false;
let sending = false;
let warnedOf = null; // the new ids that the last message asked about

function say(text, className = "note") {
  outcome.className = className;
  show(outcome, withCode(text));
}

/** A decimal comma is fine, but 1,000 could mean two things, and 3/5 is not a number. */
function parseRating(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new TypingError(`Write “${typed}” with a decimal point, or with no comma.`);
  }
  if (!/^[+-]?\d*[.,]?\d+$/.test(text)) {
    throw new TypingError("Type the rating as one number, such as 4 or 4.5.");
  }
  return Number(text.replace(",", "."));
}

/** A new id that is like a known one may be a slip, so it takes a second press. */
function confirmNew(named) {
  const doubtful = Object.entries(named).filter(([, each]) => each.similar?.length);
  const key = JSON.stringify(doubtful.map(([kind, { id }]) => [kind, id]));
  if (!doubtful.length || key === warnedOf) return;
  warnedOf = key;
  const doubts = doubtful.map(([kind, each]) => noSuch(kind, each)).join(" ");
  throw new TypingError(`${doubts} Nothing was saved. Save again to add it as new.`);
}

async function stored(user, item) {
  return Object.values(await get("/v1/ratings", { user: user.id, item: item.id }))[0];
}

/** Returns what to say. The number in it is read back, since the space may round or add it. */
async function submit(removing) {
  const value = removing ? null : parseRating(rating.value);
  const [user, item] = await Promise.all(
    ["users", "items"].map((k) => resolve(k, fields[k].value)),
  );
  const [who, what] = [nameOf(user), nameOf(item)];
  if (!removing) confirmNew({ users: user, items: item });
  else if ((await stored(user, item)) === undefined) {
    throw new TypingError(`${who} has no rating of ${what}.`);
  }
  if (!(await rate(user.id, item.id, value))) return "Logged. It shows once a worker applies it.";
  const now = await stored(user, item);
  if (now === undefined) return `${who} no longer has a rating of ${what}.`;
  const fresh = [user.similar && `${who} is a new user.`, item.similar && `${what} is a new item.`];
  const result = `${who}’s ${adds ? "total for" : "rating of"} ${what} is now ${now}.`;
  return [result, ...fresh.filter(Boolean)].join(" ");
}

export function updateRating({ kind, id }, { scale, repeats }) {
  adds = repeats === "add";
  rating.placeholder = adds ? "An amount to add" : (scale?.join(" to ") ?? "");
  prefill(fields[kind], id);
}

/** Call `refresh` after each change. */
export function onRated(refresh) {
  for (const [kind, input] of Object.entries(fields)) suggest(input, () => kind);
  say("Change a rating, and watch the figures move. It is stored like any other.");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending) return; // disabling the button instead would drop the keyboard's focus
    sending = true;
    say("Sending…");
    try {
      say(await submit(event.submitter?.value === "remove"));
      refresh();
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof TypingError)) throw error;
      say(error.message, "note error");
    } finally {
      sending = false;
    }
  });
}
