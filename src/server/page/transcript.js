// Shows the current branch of a chat, and follows its end unless the user has scrolled up.

import { byId } from "./dom.js";
import { QuestionView, ReplyView } from "./message_views.js";

// After drawing a growing reply, the page rests this many times as long as that took. So even one huge block, which is
// parsed anew each time, leaves it responsive.
const REST_FACTOR = 8;
const SHORTEST_REST_MS = 30;
const NEAR_END_PIXELS = 24;

export class Transcript {
  #scroller = byId("scroller");
  #actions;
  #chat = null;
  #views = new Map();
  #follows = true;
  #timer = null;
  #restUntil = 0;

  /** message_views.js describes `actions`. */
  constructor(actions) {
    this.#actions = actions;
    let lastTop = 0;
    this.#scroller.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
      if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) this.#follows = true;
      else if (scrollTop < lastTop) this.#follows = false;
      lastTop = scrollTop;
    });
    // What the user unfolds or edits must not move away.
    this.#scroller.addEventListener("click", ({ target }) => {
      if (target.closest("summary, .edit")) this.#follows = false;
    });
    const observer = new ResizeObserver(() => this.#follows && this.scrollToEnd());
    observer.observe(byId("log"));
    observer.observe(this.#scroller);
  }

  scrollToEnd() {
    this.#follows = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  show(chat) {
    const branch = chat.branch;
    for (const [message, view] of this.#views) {
      if (branch.includes(message)) continue;
      view.element.remove();
      this.#views.delete(message);
    }
    // Branches differ only in their ends, so every new view belongs after those that stay.
    for (const message of branch) {
      if (!this.#views.has(message)) {
        this.#views.set(message, new (message.role === "user" ? QuestionView : ReplyView)(message, this.#actions));
        byId("log").append(this.#views.get(message).element);
      }
      const isRunning = chat.running?.message === message;
      this.#views.get(message).update({ versions: chat.versionsOf(message), isRunning, isBusy: Boolean(chat.running) });
    }
    byId("welcome").hidden = branch.length > 0;
    if (chat !== this.#chat) this.scrollToEnd();
    this.#chat = chat;
  }

  /** Soon draws what has been added to the reply that is coming. */
  showProgress() {
    this.#timer ??= setTimeout(() => {
      const start = performance.now();
      this.#timer = null;
      this.#views.get(this.#chat.running?.message)?.showProgress(true);
      // Reading a height makes the browser lay the page out now, so that this is measured too.
      void this.#scroller.scrollHeight;
      const end = performance.now();
      this.#restUntil = end + Math.max(SHORTEST_REST_MS, REST_FACTOR * (end - start));
    }, this.#restUntil - performance.now());
  }

  focusActionsOf(message) {
    this.#views.get(message)?.bar.querySelector("button:enabled")?.focus();
  }
}
