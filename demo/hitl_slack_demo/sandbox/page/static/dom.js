// The only way that the page makes elements: strings always become text nodes.
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export const present = (children) => children.flat(Infinity).filter(Boolean);
export const byId = (id) => document.getElementById(id);

let serial = 0;
export const newId = () => `id${++serial}`;

// Leaves alone the nodes whose item has not changed, so that focus and typing survive an update.
export function sync(parent, items, draw, signatureOf = JSON.stringify) {
  const signatures = items.map((item) => signatureOf(item));
  const wanted = new Set(signatures);
  const kept = new Map();
  for (const node of [...parent.children]) {
    if (wanted.has(node.signature)) kept.set(node.signature, node);
    else node.remove();
  }
  let next = parent.firstElementChild;
  items.forEach((item, index) => {
    const node = kept.get(signatures[index]) ?? Object.assign(draw(item), { signature: signatures[index] });
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  });
}
