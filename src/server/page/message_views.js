// How one message looks. `actions` has what its buttons do: `edit(message, draft)`, `regenerate(message)` and
// `select(message)`. A view's `state` has the message's `versions`, whether it `isRunning`, and whether its chat
// `isBusy`.

import { copy } from "./clipboard.js";
import { isBlank } from "./composer.js";
import { element, fitHeight, iconButton, submitOnEnter } from "./dom.js";
import { MarkdownView } from "./markdown.js";
import { pictureElement, picturesIn, removablePicture } from "./pictures.js";

const ENDINGS = {
  complete: "",
  length: "Cut off: the reply reached the limit of tokens, or the end of the context.",
  stopped: "Cut off: you stopped this reply.",
  closed: "Cut off: the page was closed or reloaded.",
  broken: "Cut off: the connection to the server broke.",
};

/** Why a reply that this tab is not receiving is incomplete. Empty if it is whole. */
export function describeEnding({ ending, error }) {
  if (ending === "failed") return `Failed: ${error}`;
  return ENDINGS[ending] ?? "Unfinished: another tab is still receiving this reply, or the browser quit.";
}

class MessageView {
  #previous = iconButton("previous", "Previous version");
  #position = element("span", { className: "version" });
  #next = iconButton("next", "Next version");

  /** `redo` is the button that makes another version. */
  constructor(message, actions, label, redo) {
    Object.assign(this, { message, actions, redo });
    this.copy = iconButton("copy", "Copy message", () => copy(message.content, this.copy));
    this.bar = element("div", { className: "actions" }, this.#previous, this.#position, this.#next, this.copy, redo);
    this.element = element("article", { className: message.role });
    this.element.setAttribute("aria-label", label);
  }

  update({ versions, isBusy }) {
    const index = versions.indexOf(this.message);
    const link = (button, version) => {
      button.disabled = isBusy || !version;
      button.onclick = () => this.actions.select(version);
    };
    link(this.#previous, versions[index - 1]);
    link(this.#next, versions[index + 1]);
    this.#position.textContent = `${index + 1}/${versions.length}`;
    for (const part of [this.#previous, this.#position, this.#next]) part.hidden = versions.length < 2;
    this.redo.disabled = isBusy;
  }
}

export class QuestionView extends MessageView {
  constructor(message, actions) {
    super(message, actions, "You", iconButton("edit", "Edit"));
    this.redo.onclick = () => this.#showEditor();
    this.#showText();
  }

  #showText() {
    const pictures = element("div", { className: "pictures" }, ...this.message.pictures.map(pictureElement));
    const text = element("div", { className: "question", dir: "auto" }, this.message.content);
    this.element.replaceChildren(pictures, text, this.bar);
  }

  #showEditor() {
    const close = () => {
      this.#showText();
      this.redo.focus();
    };
    const field = element("textarea", { value: this.message.content, oninput: () => fitHeight(field) });
    field.setAttribute("aria-label", "Edited message");
    submitOnEnter(field);
    const thumbnails = this.message.pictures.map((url) => removablePicture(url, () => field.focus()));
    const pictures = element("div", { className: "pictures" }, ...thumbnails);
    const cancel = element("button", { type: "button", onclick: close }, "Cancel");
    const send = element("button", { className: "primary" }, "Send");
    const buttons = element("div", { className: "buttons" }, cancel, send);
    const form = element("form", { className: "editor" }, pictures, field, buttons);
    form.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && close());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const draft = { content: field.value, pictures: picturesIn(pictures) };
      if (!isBlank(draft) && !this.redo.disabled) this.actions.edit(this.message, draft);
    });
    this.element.replaceChildren(form);
    fitHeight(field);
    field.focus();
  }
}

export class ReplyView extends MessageView {
  #summary = element("summary");
  #reasoning = new Text();
  #thinking = element("details", { className: "thinking" }, this.#summary);
  #markdown = new MarkdownView();
  #ending = element("p", { className: "ending" });
  #model = element("span", { className: "author" });
  #speed = element("span", { className: "speed" });
  #isShownRunning = false;
  #isShownFinished = false;

  constructor(message, actions) {
    super(message, actions, "Reply", iconButton("regenerate", "Regenerate"));
    this.redo.onclick = () => actions.regenerate(message);
    this.#thinking.append(element("div", { className: "reasoning", dir: "auto" }, this.#reasoning));
    this.#markdown.element.dir = "auto";
    this.bar.append(element("span", { className: "facts" }, this.#model, this.#speed));
    this.element.append(this.#thinking, this.#markdown.element, this.#ending, this.bar);
  }

  update(state) {
    super.update(state);
    // While a reply is coming, the transcript sets the pace at which it is drawn.
    if (!state.isRunning || !this.#isShownRunning) this.showProgress(state.isRunning);
  }

  showProgress(isRunning) {
    if (this.#isShownFinished) return;
    const { content, reasoning, model, speed, ending } = this.message;
    this.#isShownRunning = isRunning;
    this.#isShownFinished = Boolean(ending) && !isRunning;
    this.#thinking.hidden = !reasoning;
    this.#summary.textContent = isRunning && !content ? "Thinking\u2026" : "Reasoning";
    this.#reasoning.appendData(reasoning.slice(this.#reasoning.length));
    if (this.#isShownFinished) this.#markdown.showFinished(content);
    else this.#markdown.showUnfinished(content);
    this.#ending.textContent = isRunning ? "" : describeEnding(this.message);
    this.#model.textContent = model;
    this.#speed.textContent = speed || (isRunning ? "Reading\u2026" : "");
    this.copy.hidden = this.redo.hidden = isRunning;
  }
}
