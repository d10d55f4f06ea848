// Tells the user when chats cannot be saved, and offers them as a file instead.

import { byId, element } from "./dom.js";
import { store } from "./store.js";

function showWarning() {
  byId("unsaved").hidden = !store.failure;
  byId("download").hidden = store.unsavedChats.length === 0;
  if (!store.failure) return;
  const text =
    store.failure.name === "QuotaExceededError"
      ? "The browser's storage is full, so new messages are not saved. Delete old chats to make room."
      : "The browser's storage is unavailable, so chats may be lost when this page closes.";
  // A screen reader would read it again at each change.
  if (byId("unsaved-reason").textContent !== text) byId("unsaved-reason").textContent = text;
}

function downloadUnsaved() {
  const chats = store.unsavedChats.map((chat) => ({ ...chat.summary, messages: [...chat.messages.values()] }));
  const href = URL.createObjectURL(new Blob([JSON.stringify(chats, null, 2)], { type: "application/json" }));
  element("a", { href, download: "lowbit-chats.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function startStorageWarning() {
  store.addEventListener("change", showWarning);
  byId("download").addEventListener("click", downloadUnsaved);
  addEventListener("beforeunload", (event) => {
    if (store.failure && store.unsavedChats.length > 0) event.preventDefault();
  });
}
