// The choice of space.

import { space, spaces } from "./api.js";
import { byId, html, show } from "./dom.js";

const choice = byId("space");
let listed = false;

/** `current` is the space that answered, if any did. The others are asked for once. */
export async function offerSpaces(current = space) {
  if (listed) return;
  listed = true;
  const others = await spaces().catch(() => null);
  listed = others !== null && current !== null;
  const names = [...new Set([current ?? [], others ?? []].flat())].sort();
  show(
    choice,
    names.map((name) => html("option", { value: name }, name)),
  );
  choice.value = current;
  byId("space-choice").hidden = !names.length;
}

choice.addEventListener("change", () => {
  location.assign(`/?${new URLSearchParams({ space: choice.value })}`);
});
