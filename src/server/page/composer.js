// The box in which the next message is written. A draft is that message's `content` and `pictures`.

import { byId, fitHeight, submitOnEnter } from "./dom.js";
import { chosenModelLacksVision } from "./models.js";
import { showError } from "./notices.js";
import { picturesIn, readPicture, removablePicture } from "./pictures.js";

const field = byId("message");
const attached = byId("attached");
/** Settles when the files that were given so far have been read. */
let attaching = Promise.resolve();

const currentDraft = () => ({ content: field.value, pictures: picturesIn(attached) });

export const isBlank = (draft) => !draft.content.trim() && draft.pictures.length === 0;

function refresh() {
  byId("no-vision").hidden = !attached.firstChild || !chosenModelLacksVision();
  fitHeight(field);
}

function thumbnail(url) {
  return removablePicture(url, () => {
    refresh();
    focusComposer();
  });
}

function setDraft({ content, pictures }) {
  field.value = content;
  attached.replaceChildren(...pictures.map(thumbnail));
  refresh();
}

function attach(files) {
  for (const file of files) {
    attaching = attaching
      .then(async () => attached.append(thumbnail(await readPicture(file))))
      .then(refresh, () => showError(`${file.name} is not a picture that this browser can read.`));
  }
}

/** Puts a message back, unless the user has begun another. Returns whether it did. */
export function restoreDraft(draft) {
  if (!isBlank(currentDraft())) return false;
  setDraft(draft);
  return true;
}

/** On a touch screen this does nothing, since the keyboard would cover the conversation. */
export function focusComposer() {
  if (!matchMedia("(pointer: coarse)").matches) field.focus();
}

export function showBusy(isBusy) {
  const [shown, hidden] = (isBusy ? ["stop", "send"] : ["send", "stop"]).map(byId);
  if (document.activeElement === hidden) focusComposer();
  shown.hidden = false;
  hidden.hidden = true;
}

export function startComposer({ onSend, onStop }) {
  submitOnEnter(field);
  field.addEventListener("input", refresh);
  byId("model").addEventListener("change", refresh);
  byId("stop").addEventListener("click", onStop);
  byId("composer").addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && onStop());
  byId("composer").addEventListener("submit", async (event) => {
    event.preventDefault();
    await attaching;
    const draft = currentDraft();
    if (byId("send").hidden || isBlank(draft)) return;
    setDraft({ content: "", pictures: [] });
    onSend(draft);
  });

  byId("attach").addEventListener("click", () => byId("files").click());
  byId("files").addEventListener("change", ({ target }) => {
    attach(target.files);
    target.value = "";
  });
  field.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Office programs put a picture of the copied text beside the text itself.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attach(files);
  });
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length > 0) event.preventDefault();
    attach(event.dataTransfer.files);
  });
}
