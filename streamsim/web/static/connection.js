// Whether the service can be read, and the prompt for its key.

import { hasKey, setKey } from "./api.js";
import { byId, show } from "./dom.js";

const [state, failure, live] = ["connection", "failure", "live"].map(byId);
const [unlock, key] = ["unlock", "key"].map(byId);

/** `error` is why the last poll failed, or `null`. */
export function showConnection(error) {
  const locked = Boolean(error?.needsKey);
  const prompting = locked && unlock.hidden;
  show(state, locked ? "Locked" : error ? "Unavailable" : "Live");
  state.className = `state ${error ? "bad" : "good"}`;

  unlock.hidden = !locked;
  const refused = locked && (hasKey() || error.status === 403);
  show(byId("refusal"), refused && `Refused: ${error.message}`);
  if (prompting) key.focus();

  failure.hidden = !error || locked;
  show(failure, !failure.hidden && `Cannot read the space, and trying again: ${error.message}`);

  // Through an outage the last figures stay, dimmed.
  if (locked || !error) live.hidden = locked;
  if (error) byId("problems").hidden = true;
  live.classList.toggle("stale", Boolean(error));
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
