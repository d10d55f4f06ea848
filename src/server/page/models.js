// The choice of model. Embedders and rerankers are left out.

import { fetchCapabilities, fetchModelNames } from "./api.js";
import { byId, element } from "./dom.js";
import { readPreference, writePreference } from "./preferences.js";

const select = byId("model");
const capabilities = new Map();
let listing = null;

/** Takes the model off the list if it cannot chat. One of which the server tells nothing stays. */
async function examine(option) {
  if (!capabilities.has(option.value)) {
    const found = await fetchCapabilities(option.value).catch(() => null);
    if (found) capabilities.set(option.value, found);
  }
  const canChat = capabilities.get(option.value)?.includes("completion") ?? true;
  if (!canChat) option.remove();
  return canChat;
}

async function examineInTurn(options) {
  for (const option of options) await examine(option);
}

async function list() {
  const names = await fetchModelNames();
  const wanted = select.value || readPreference("model");
  select.replaceChildren(...names.map((name) => element("option", { value: name, selected: name === wanted }, name)));
  // The server reads a tokenizer to answer, so only the chosen model is waited for.
  while (select.value && !(await examine(select.selectedOptions[0])));
  examineInTurn([...select.options]);
  if (!select.value) throw new Error("The server offers no model that can chat.");
}

/** Asks the server for its models. It rejects if there is none to chat with. */
export function refreshModels() {
  const attempt = list();
  listing = attempt.then(
    () => true,
    () => false,
  );
  return attempt;
}

/** If the models could not be listed, as for want of a key, this tries again. */
export async function chosenModel() {
  if (!(await listing)) await refreshModels();
  return select.value;
}

export function chosenModelLacksVision() {
  return capabilities.get(select.value)?.includes("vision") === false;
}

export function startModels() {
  select.addEventListener("change", () => writePreference("model", select.value));
}
