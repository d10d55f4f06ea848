// Copying text, also over plain http from another host, where browsers offer no navigator.clipboard.

import { element } from "./dom.js";
import { announce, showError } from "./notices.js";

const CONFIRMATION_MS = 1500;

function copyBySelecting(text) {
  const focused = document.activeElement;
  const field = element("textarea", { className: "offscreen", value: text, readOnly: true });
  document.body.append(field);
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  focused?.focus({ preventScroll: true });
  return isCopied;
}

/** The icon of `button` confirms it for a moment. */
export async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    if (!copyBySelecting(text)) return showError("The browser does not let this page copy. Select the text instead.");
  }
  announce("Copied.");
  const icon = button.querySelector("use");
  icon.setAttribute("href", "#icon-done");
  setTimeout(() => icon.setAttribute("href", "#icon-copy"), CONFIRMATION_MS);
}
