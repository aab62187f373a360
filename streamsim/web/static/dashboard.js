// The dashboard's loop: poll the space each second, and pass what it says to each part.

import { ApiError, get } from "./api.js";
import { onKey, showConnection } from "./connection.js";
import { byId } from "./dom.js";
import { updateNeighbors } from "./neighbors.js";
import { updatePair } from "./pair.js";
import { onRated } from "./rate.js";
import { updateRecommendations } from "./recommendations.js";
import { updateRejections } from "./rejections.js";
import { onSearch, updateSearch } from "./search.js";
import { selected } from "./selection.js";
import { showStatus } from "./status.js";

const POLL_MS = 1000;

let info = null;
let timer = null;
let polling = false;

function explore() {
  byId("explorer").hidden = !info?.ratings;
  if (!info?.ratings) return;
  const selection = selected(info);
  updateSearch(selection);
  updateNeighbors(selection, info);
  updateRecommendations(selection, info);
  updatePair(selection, info);
}

async function poll() {
  if (polling || document.hidden) return;
  polling = true;
  clearTimeout(timer);
  try {
    info = await get("/v1/info");
    showConnection(null);
    showStatus(info);
    updateRejections(info);
    explore();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showConnection(error);
  } finally {
    polling = false;
    timer = setTimeout(poll, POLL_MS);
  }
}

onKey(poll);
onRated(poll);
onSearch(() => updateSearch(selected(info)));
document.addEventListener("visibilitychange", poll);
window.addEventListener("hashchange", explore);
byId("neighbors").addEventListener("click", (event) => {
  // On a narrow screen the pair opens below the fold, where it would go unnoticed.
  const below = byId("pair").getBoundingClientRect().top > window.innerHeight * 0.75;
  if (below && event.target.closest("a")) byId("pair").scrollIntoView();
});
poll();
