// What is being looked at. It lives in the URL's fragment, so links and the Back button work.

/** `{kind, id, pair, metric}`. The space decides the kind and metric when the URL does not. */
export function selected(info) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const named = ["users", "items"].find((kind) => kind === fragment.get("kind"));
  const [lowest, highest] = info.rating_range ?? [0, 1];
  return {
    kind: named ?? (info.compare === "items" ? "items" : "users"),
    id: fragment.get("id") || null,
    pair: fragment.get("pair") || null,
    // Pearson's r is undefined when all ratings are equal, as they are for clicks or purchases.
    metric: fragment.get("metric") || (lowest === highest ? "jaccard" : "pearson"),
  };
}

/** The fragment of the present selection with some changes. `null` removes a part. */
export function linkTo(changes) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) fragment.delete(name);
    else fragment.set(name, value);
  }
  return `#${fragment}`;
}

export const isCompared = (info, kind) => [kind, "both"].includes(info.compare);
