// What is being looked at. It lives in the URL's fragment, so links and the Back button work.

import { html } from "./dom.js";

/** The space decides the kind and the metric when the URL does not. */
export function selected(info) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const named = ["users", "items"].find((kind) => kind === fragment.get("kind"));
  const kind = named ?? (info.compare === "items" ? "items" : "users");
  const [id, pair, tag, without] = ["id", "pair", "tag", "without"].map(
    (n) => fragment.get(n) || null,
  );
  const metric = fragment.get("metric") || info.usual_metric;
  const compared = [kind, "both"].includes(info.compare);
  return { kind, id, pair, metric, tag, without, compared, hash: location.hash };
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

/** Choose for the user, unless they have moved on since this selection was read. */
export function chooseFor({ hash }, changes) {
  if (location.hash === hash) location.replace(linkTo(changes));
}

/** A link with the name of a user or an item. */
export function entry({ id, label }, changes, isCurrent = false) {
  const attributes = {
    href: linkTo(changes),
    title: id,
    "data-key": id,
    "aria-current": isCurrent,
  };
  return html("a", attributes, label ?? id);
}

/** The tags that a list of items is filtered by, as the API takes them. */
export const filters = ({ tag, without }) => ({ tags: tag, without_tags: without });

export const singular = (kind) => kind.slice(0, -1);
export const otherKind = (kind) => (kind === "users" ? "items" : "users");
