// Creates every DOM node. Each string becomes a text node, so nothing is parsed as markup.

const SVG = new Set(["svg", "g", "path", "rect", "text", "circle", "title", "defs", "marker"]);

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const isSvg = SVG.has(name) || attributes?.svg;
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const key in attributes) {
    const value = attributes[key];
    if (key !== "svg" && value !== false && value != null) node.setAttribute(key, value);
  }
  for (const child of children.flat(3)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

// Updates the children, changing only what differs, so that focus, scrolling and selection survive an update.
export function patch(parent, wanted) {
  const nodes = wanted.flat(3).filter(Boolean);
  nodes.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== node.data) old.data = node.data;
    } else if (!old.isEqualNode(node)) {
      for (const { name } of [...old.attributes]) {
        if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) {
        if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
      }
      patch(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}
