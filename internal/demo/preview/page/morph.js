// Changes a pane in place, so that what stays keeps its focus and what was typed in it.
"use strict";

const keyOf = (node) => node.nodeType === Node.ELEMENT_NODE ? [node.tagName, node.className, node.dataset.key].join() : node.nodeName;

function morph(parent, wanted) {
  let at = parent.firstChild;
  const dropUpTo = (end) => {
    while (at !== end) {
      const gone = at;
      at = at.nextSibling;
      gone.remove();
    }
  };
  for (const next of [...wanted.childNodes]) {
    let match = at;
    while (match && keyOf(match) !== keyOf(next)) match = next.nodeType === Node.ELEMENT_NODE ? match.nextSibling : null;
    if (!match) {
      parent.insertBefore(next, at);
      continue;
    }
    dropUpTo(match);
    at = match.nextSibling;
    if (!match.isEqualNode(next)) update(match, next);
  }
  dropUpTo(null);
}

function update(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  morph(node, wanted);
}
