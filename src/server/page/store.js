// All the chats. It keeps them in the database, in step with other tabs, and in memory for as long as saving fails.

import { Chat } from "./chat.js";
import * as database from "./database.js";

// A closing page cannot wait for the database. It leaves what is unsaved in localStorage, under keys that start so.
const PARKED = "lowbit.parked.";

class Store extends EventTarget {
  chats = new Map();
  /** Why the storage cannot be used, or null. */
  failure = null;
  /** For each message whose last change is not in the database, the number of that change. */
  #unsaved = new Map();
  #changes = 0;
  #deleted = new Set();
  #otherTabs = new BroadcastChannel("lowbit");

  async start() {
    this.#otherTabs.onmessage = ({ data }) => {
      if (data.deletedId) this.#forget(data.deletedId);
      else this.#merge(data.summary, data.messages);
    };
    addEventListener("pagehide", () => this.#park());
    addEventListener("storage", ({ key, newValue }) => key?.startsWith(PARKED) && newValue && this.#recoverParked());
    try {
      for (const summary of await database.readSummaries()) {
        if (!this.chats.has(summary.id)) this.chats.set(summary.id, new Chat(summary));
      }
    } catch (error) {
      this.failure = error;
    }
    await this.#recoverParked();
    this.#notify();
  }

  get unsavedChats() {
    const ids = new Set([...this.#unsaved.keys()].map((message) => message.chatId));
    return [...ids].map((id) => this.chats.get(id));
  }

  async load(chat) {
    if (chat.isLoaded) return;
    for (const message of await database.readMessages(chat.id)) {
      if (!chat.messages.has(message.id)) chat.messages.set(message.id, message);
    }
    chat.isLoaded = true;
  }

  /** Notes that a message is new or has changed, for the next `save`. */
  touch(chat, message) {
    if (this.#deleted.has(chat.id)) return;
    this.chats.set(chat.id, chat);
    this.#unsaved.set(message, ++this.#changes);
  }

  /** Also tries again what failed before. A failure goes to `failure`. */
  async save() {
    let failure = null;
    for (const chat of this.unsavedChats) await this.#saveChat(chat).catch((error) => (failure = error));
    this.failure = failure;
    this.#notify();
  }

  async delete(chat) {
    try {
      await database.deleteChat(chat.id);
    } catch (error) {
      // Where no storage can be read, the chat is in memory alone.
      const stored = await database.readSummaries().catch(() => []);
      if (stored.some(({ id }) => id === chat.id)) throw error;
    }
    this.#otherTabs.postMessage({ deletedId: chat.id });
    this.#forget(chat.id);
    if (this.#unsaved.size > 0) await this.save();
  }

  #unsavedIn(chat) {
    return [...this.#unsaved.keys()].filter((message) => message.chatId === chat.id);
  }

  async #saveChat(chat) {
    const changes = new Map(this.#unsaved);
    const messages = this.#unsavedIn(chat);
    if (!(await database.writeMessages(chat.summary, messages))) return this.#forget(chat.id);
    for (const message of messages) {
      if (this.#unsaved.get(message) === changes.get(message)) this.#unsaved.delete(message);
    }
    this.#otherTabs.postMessage({ summary: chat.summary, messages });
  }

  #merge(summary, messages) {
    if (this.#deleted.has(summary.id)) return;
    const chat = this.chats.get(summary.id) ?? new Chat(summary);
    this.chats.set(chat.id, chat);
    chat.updatedAt = Math.max(chat.updatedAt, summary.updatedAt);
    for (const message of messages) {
      const known = chat.messages.get(message.id);
      // A reply's last state may overtake an earlier one.
      if (message.ending || !known?.ending) chat.messages.set(message.id, Object.assign(known ?? {}, message));
    }
    this.#notify();
  }

  #forget(id) {
    const chat = this.chats.get(id);
    this.#deleted.add(id);
    if (!chat) return;
    chat.running?.controller.abort("stopped");
    for (const message of this.#unsavedIn(chat)) this.#unsaved.delete(message);
    this.chats.delete(id);
    this.dispatchEvent(new CustomEvent("delete", { detail: chat }));
    this.#notify();
  }

  #park() {
    for (const chat of this.chats.values()) {
      if (!chat.running) continue;
      chat.running.message.ending ??= "closed";
      chat.running.controller.abort("closed");
      this.touch(chat, chat.running.message);
    }
    for (const message of this.#unsaved.keys()) {
      const { summary } = this.chats.get(message.chatId);
      try {
        localStorage.setItem(PARKED + message.id, JSON.stringify({ summary, message }));
      } catch {
        // It is too late to tell. If the database failed too, the user was warned before leaving.
      }
    }
  }

  async #recoverParked() {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(PARKED));
      for (const key of keys) {
        const { summary, message } = JSON.parse(localStorage.getItem(key)) ?? {};
        if (!message || this.#deleted.has(summary.id)) continue;
        this.#merge(summary, [message]);
        const chat = this.chats.get(summary.id);
        this.touch(chat, chat.messages.get(message.id));
      }
      if (keys.length > 0) await this.save();
      if (!this.failure) for (const key of keys) localStorage.removeItem(key);
    } catch {
      // Where localStorage is refused, nothing was parked.
    }
  }

  #notify() {
    this.dispatchEvent(new Event("change"));
  }
}

/** Its events are "change", and "delete" with the chat as `detail`. */
export const store = new Store();
