// Whether the service can be read, and the prompt for its key.

import { hasKey, setKey } from "./api.js";
import { byId, show, withCode } from "./dom.js";

const [state, failure, live] = ["connection", "failure", "live"].map(byId);
const [unlock, key] = ["unlock", "key"].map(byId);

/** `error` is why the last poll failed, or `null`. */
export function showConnection(error) {
  const locked = Boolean(error?.needsKey);
  const prompting = locked && unlock.hidden;
  show(state, locked ? "Locked" : error ? "Unavailable" : "Live");
  state.className = `state ${error ? "bad" : "good"}`;

  unlock.hidden = !locked;
  show(byId("refusal"), locked && refusal(error));
  if (prompting) key.focus();

  failure.hidden = !error || locked;
  const cause = !failure.hidden && withCode(error.message);
  show(failure, cause && ["Cannot read the space, and trying again: ", cause]);

  // Through an outage the last figures stay, dimmed.
  if (locked || !error) live.hidden = locked;
  if (error) byId("problems").hidden = true;
  live.classList.toggle("stale", Boolean(error));
}

function refusal({ status, message }) {
  if (status === 403) return `Refused: ${message}.`;
  return hasKey() && "That key is wrong. Check it, and try again.";
}

/** Call `retry` when a key is entered. */
export function onKey(retry) {
  unlock.addEventListener("submit", (event) => {
    event.preventDefault();
    setKey(key.value.trim());
    unlock.reset();
    retry();
  });
}
