// Small tools for building the page. A string that is given to them always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A button that shows the symbol `icon-${name}` of chat.html, and has `name` as a class. */
export function iconButton(name, label, onclick = null) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  const button = element("button", { type: "button", className: `icon ${name}`, title: label, onclick }, svg);
  button.setAttribute("aria-label", label);
  return button;
}

export function fitHeight(textarea) {
  textarea.style.height = "auto";
  textarea.style.height = `${textarea.scrollHeight + textarea.offsetHeight - textarea.clientHeight}px`;
}

/** A touch keyboard has no Shift+Enter, so there Enter starts a new line. */
export function submitOnEnter(textarea) {
  textarea.addEventListener("keydown", (event) => {
    // Safari tells of an Enter that ends a composition by this code alone.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
    if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    textarea.form.requestSubmit();
  });
}

/**
 * Makes the children of `parent`, from `start` on, look like `wanted`. The nodes that are there stay where they can, so
 * that a selection, a scrolled block and a button under the pointer outlast the change.
 */
export function updateChildren(parent, wanted, start = 0) {
  const present = [...parent.childNodes].slice(start);
  for (const node of present.splice(wanted.length)) node.remove();
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) {
      parent.append(node);
    } else if (old instanceof Text && node instanceof Text && node.data.startsWith(old.data)) {
      old.appendData(node.data.slice(old.length));
    } else if (old instanceof HTMLButtonElement && node instanceof HTMLButtonElement) {
      // A button may be showing that it was pressed.
    } else if (!old.cloneNode().isEqualNode(node.cloneNode())) {
      old.replaceWith(node);
    } else {
      updateChildren(old, [...node.childNodes]);
    }
  });
}
