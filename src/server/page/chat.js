// A chat is a tree of messages. Editing and regenerating add a sibling, and replace nothing. Each message is written
// only by the tab that made it, so tabs cannot overwrite one another.
//
// A message has `id`, `chatId`, `parentId`, `createdAt`, `role` and `content`. The user's also has `pictures`, as data
// URLs, and `isWithdrawn` if it went back to the composer. A reply has the fields that reply.js gives it.

const TITLE_LENGTH = 80;

/** crypto.randomUUID would need a secure context. */
const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export class Chat {
  /** Empty until the chat is first opened. */
  messages = new Map();
  isLoaded = false;
  /** While this tab receives a reply: its `message`, and the `controller` that aborts it. */
  running = null;
  /** The last message of the branch that this tab shows. Without one, that is the newest. */
  #leaf = null;

  constructor({ id = newId(), title = "", updatedAt = 0 } = {}) {
    Object.assign(this, { id, title, updatedAt });
  }

  /** What the list of chats needs. */
  get summary() {
    return { id: this.id, title: this.title, updatedAt: this.updatedAt };
  }

  /** Oldest first. */
  get #listed() {
    const listed = [...this.messages.values()].filter((message) => !message.isWithdrawn);
    return listed.sort((a, b) => a.createdAt - b.createdAt);
  }

  /** The messages that are shown, in order. */
  get branch() {
    const listed = this.#listed;
    let leaf = listed.find(({ id }) => id === this.#leaf) ?? listed.at(-1);
    // Another tab may have gone on from there.
    for (let child = leaf; child; child = listed.findLast(({ parentId }) => parentId === leaf.id)) leaf = child;
    return this.pathTo(leaf?.id);
  }

  pathTo(id) {
    const path = [];
    for (let message = this.messages.get(id); message; message = this.messages.get(message.parentId)) {
      path.push(message);
    }
    return path.reverse();
  }

  /** The message and its siblings, oldest first. */
  versionsOf(message) {
    return this.#listed.filter(({ parentId }) => parentId === message.parentId);
  }

  select(id) {
    this.#leaf = id;
  }

  /** Adds a message and shows its branch. */
  add(parentId, fields) {
    this.updatedAt = Math.max(Date.now(), this.updatedAt + 1);
    this.title ||= [...fields.content.trim().replace(/\s+/g, " ")].slice(0, TITLE_LENGTH).join("") || "Picture";
    const message = { id: newId(), chatId: this.id, parentId, createdAt: this.updatedAt, ...fields };
    this.messages.set(message.id, message);
    this.select(message.id);
    return message;
  }
}
