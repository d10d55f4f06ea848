// The chats in IndexedDB, which has room for pictures. Every function rejects if the browser refuses.

let connection = null;

const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function connect() {
  const request = indexedDB.open("lowbit", 1);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("chats", { keyPath: "id" });
    request.result.createObjectStore("messages", { keyPath: ["chatId", "id"] });
  };
  const database = await resultOf(request);
  database.onclose = database.onversionchange = () => {
    database.close();
    connection = null;
  };
  return database;
}

/** Gives `work` the two stores, and resolves to its result once all that it did is committed. */
async function transact(mode, work) {
  connection ??= connect().catch((error) => {
    connection = null;
    throw error;
  });
  const transaction = (await connection).transaction(["chats", "messages"], mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error ?? new Error("The write was aborted."));
  });
  const working = work(transaction.objectStore("chats"), transaction.objectStore("messages"));
  return (await Promise.all([working, committed]))[0];
}

/** An array sorts after every string. */
const keysOfChat = (id) => IDBKeyRange.bound([id], [id, []]);

export async function readSummaries() {
  const summaries = await transact("readonly", (chats) => resultOf(chats.getAll()));
  return summaries.filter((summary) => !summary.isDeleted);
}

export function readMessages(chatId) {
  return transact("readonly", (_, messages) => resultOf(messages.getAll(keysOfChat(chatId))));
}

/** Resolves to false, and writes nothing, if the chat has been deleted. */
export function writeMessages(summary, changed) {
  return transact("readwrite", async (chats, messages) => {
    const stored = await resultOf(chats.get(summary.id));
    if (stored?.isDeleted) return false;
    if (!stored || stored.updatedAt < summary.updatedAt) chats.put(summary);
    for (const message of changed) messages.put(message);
    return true;
  });
}

/** The id stays, so that a late write from another tab cannot bring a part of the chat back. */
export async function deleteChat(id) {
  try {
    await transact("readwrite", (chats, messages) => {
      chats.put({ id, isDeleted: true });
      messages.delete(keysOfChat(id));
    });
  } catch {
    // A full storage refuses even that small record, and deleting is the way to make room.
    await transact("readwrite", (chats, messages) => {
      chats.delete(id);
      messages.delete(keysOfChat(id));
    });
  }
}
