// What the page tells the user outside the conversation.

import { byId } from "./dom.js";

/** An empty text takes the error away. */
export function showError(text) {
  Object.assign(byId("error"), { textContent: text, hidden: !text });
}

/** For screen readers alone. */
export function announce(text) {
  byId("announcement").textContent = text;
}
