// The dashboard's loop: poll the space each second, and pass what it says to each part.

import { ApiError, get } from "./api.js";
import { onKey, showConnection } from "./connection.js";
import { byId } from "./dom.js";
import { updateHeat } from "./heat.js";
import { updateNeighbors } from "./neighbors.js";
import { updatePair } from "./pair.js";
import { onRated, updateRating } from "./rate.js";
import { updateRejections } from "./rejections.js";
import { onSearch, updateSearch } from "./search.js";
import { selected } from "./selection.js";
import { offerSpaces } from "./spaces.js";
import { showStatus } from "./status.js";
import { updateSuggestions } from "./suggestions.js";

const POLL_MS = 1000;
const PATIENCE_MS = 2500;
const EXPLORERS = [updateSearch, updateNeighbors, updateSuggestions, updatePair];

let info = null;
let timer = null;
let polling = false;

function explore() {
  if (!info) return;
  const selection = selected(info);
  byId("explorer").classList.toggle("bare", !info.ratings);
  for (const update of [...(info.ratings ? EXPLORERS : []), updateHeat, updateRating]) {
    update(selection, info);
  }
}

async function poll() {
  if (polling || document.hidden) return;
  polling = true;
  clearTimeout(timer);
  timer = setTimeout(showConnection, PATIENCE_MS, new ApiError(0, "the service does not answer"));
  try {
    info = await get("/v1/info");
    showConnection(null);
    offerSpaces(info.space);
    showStatus(info);
    updateRejections(info);
    explore();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showConnection(error);
    if (error.status === 404) offerSpaces();
  } finally {
    polling = false;
    clearTimeout(timer);
    timer = setTimeout(poll, POLL_MS);
  }
}

/** A list says in `data-shows` where its links open. On a phone, that is often off the screen. */
function bringResultIntoView({ target }) {
  const result = byId(target.closest("a")?.closest("[data-shows]")?.dataset.shows);
  const { top } = result?.getBoundingClientRect() ?? { top: 0 };
  if (top < 0 || top > window.innerHeight * 0.6) result.scrollIntoView();
}

onKey(poll);
onRated(poll);
onSearch(() => updateSearch(selected(info), info));
document.addEventListener("visibilitychange", poll);
document.addEventListener("click", bringResultIntoView);
window.addEventListener("hashchange", explore);
poll();
