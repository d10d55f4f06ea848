// Starts the page, and carries out what the user asks of a chat.

import { Chat } from "./chat.js";
import { focusComposer, restoreDraft, showBusy, startComposer } from "./composer.js";
import { byId } from "./dom.js";
import { describeEnding } from "./message_views.js";
import { refreshModels, startModels } from "./models.js";
import { announce, showError } from "./notices.js";
import { emptyReply, receiveReply } from "./reply.js";
import { startSettings } from "./settings.js";
import { showChats, startSidebar } from "./sidebar.js";
import { startStorageWarning } from "./storage_warning.js";
import { store } from "./store.js";
import { Transcript } from "./transcript.js";

// If the browser crashes, at most this much of a reply is lost.
const SAVE_INTERVAL_MS = 1000;

const newChat = () => Object.assign(new Chat(), { isLoaded: true });
let current = newChat();

const transcript = new Transcript({
  edit: (message, draft) => answer(current, addQuestion(current, message.parentId, draft)),
  regenerate: (message) => answer(current, current.messages.get(message.parentId)),
  select(message) {
    current.select(message.id);
    render();
    transcript.focusActionsOf(message);
  },
});

function render() {
  showChats(store.chats.values(), current, confirmDeletion);
  transcript.show(current);
  showBusy(Boolean(current.running));
}

function addQuestion(chat, parentId, draft) {
  const question = chat.add(parentId, { role: "user", ...draft });
  store.touch(chat, question);
  return question;
}

/** Adds a reply to `question`, and resolves to it when it has ended. The user may look at other chats meanwhile. */
async function answer(chat, question) {
  const reply = chat.add(question.id, emptyReply());
  const controller = new AbortController();
  const save = () => {
    store.touch(chat, reply);
    store.save();
  };
  chat.running = { message: reply, controller };
  save();
  showError("");
  announce("Waiting for the reply.");
  render();
  transcript.scrollToEnd();
  focusComposer();

  const saving = setInterval(save, SAVE_INTERVAL_MS);
  await receiveReply(reply, chat.pathTo(question.id), controller.signal, () => transcript.showProgress());
  clearInterval(saving);
  chat.running = null;
  save();
  render();
  if (chat === current) announce(`${reply.content} ${describeEnding(reply)}`);
  return reply;
}

async function send(draft) {
  const chat = current;
  const question = addQuestion(chat, chat.branch.at(-1)?.id ?? null, draft);
  history.replaceState(null, "", `#${chat.id}`);
  const reply = await answer(chat, question);
  if (!reply.error || reply.content || reply.reasoning || chat !== current || !restoreDraft(draft)) return;

  // Nothing came, so the message has gone back to be sent again.
  showError(reply.error);
  for (const message of [question, reply]) {
    store.touch(chat, Object.assign(message, { isWithdrawn: true, content: "", pictures: [] }));
  }
  chat.select(question.parentId);
  render();
  // A chat that could not be read may have more in the storage.
  await (chat.branch.length > 0 || !chat.isLoaded ? store.save() : deleteChat(chat));
}

function deleteChat(chat) {
  return store.delete(chat).catch((error) => showError(`The chat could not be deleted: ${error.message}`));
}

async function confirmDeletion(chat) {
  if (!confirm(`Delete \u201c${chat.title}\u201d?`)) return;
  await deleteChat(chat);
  byId("new-chat").focus();
}

/** Opens the chat that the address names, or else a new one. */
async function openAddressedChat() {
  const address = location.hash;
  const chat = store.chats.get(address.slice(1)) ?? newChat();
  try {
    await store.load(chat);
  } catch (error) {
    showError(`The saved part of this chat could not be read: ${error.message}`);
  }
  if (address !== location.hash) return;
  current = chat;
  render();
}

function listModels() {
  refreshModels().then(
    () => {
      // At the start, an error may be about something else.
      if (byId("key").value) showError("");
      if (document.activeElement === byId("key")) focusComposer();
    },
    (error) => showError(error.message),
  );
}

startSettings();
startSidebar();
startModels();
startStorageWarning();
startComposer({ onSend: send, onStop: () => current.running?.controller.abort("stopped") });
byId("key").addEventListener("change", listModels);
byId("new-chat").addEventListener("click", () => {
  if (location.hash) history.pushState(null, "", location.pathname + location.search);
  current = newChat();
  showError("");
  render();
  focusComposer();
});
addEventListener("hashchange", () => {
  showError("");
  openAddressedChat();
});
store.addEventListener("change", render);
store.addEventListener("delete", ({ detail: chat }) => {
  if (chat !== current) return;
  history.replaceState(null, "", location.pathname + location.search);
  current = newChat();
});
listModels();
await store.start();
await openAddressedChat();
byId("scroller").setAttribute("aria-busy", "false");
