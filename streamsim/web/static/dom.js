// Building and updating elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

const present = (value) => value !== null && value !== undefined && value !== false;

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const hint = (...text) => html("p", { class: "hint" }, text);

/** A message of the service, in which commands are between backticks. */
export const withCode = (text) =>
  text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

export const note = (...text) => html("p", { class: "note" }, text);

/** A table of `rows`, each a list of cells. */
export function table(className, headings, rows) {
  const head = html(
    "tr",
    {},
    headings.map((text) => html("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html("td", {}, cell)),
    ),
  );
  return html("table", { class: className }, html("thead", {}, head), html("tbody", {}, body));
}

/** Give `parent` these children by editing those it has, so focus, scrolling and clicks survive. */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.dataset.key;
  patchChildren(parent, html("div", {}, children));
  if (!focused || (focused.isConnected && focused.dataset.key === key)) return;
  // Focus follows an entry when its list is reordered, and stays nearby if the entry has gone.
  const moved = [...parent.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (!moved) parent.tabIndex = -1;
  (moved ?? parent).focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const [olds, news] = [[...parent.childNodes], [...wanted.childNodes]];
  news.forEach((node, at) => (olds[at] ? patch(olds[at], node) : parent.append(node)));
  for (const extra of olds.slice(news.length)) extra.remove();
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType === Node.TEXT_NODE) {
    node.replaceWith(wanted);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) node.setAttribute(name, value);
  patchChildren(node, wanted);
}
