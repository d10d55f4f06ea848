// Small choices that outlast the page. Each has its own key, so that tabs which change different ones do not collide.

import { showError } from "./notices.js";

const PREFIX = "lowbit.preference.";

/** Empty if there is none. */
export function readPreference(name) {
  try {
    return localStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

export function writePreference(name, value) {
  try {
    localStorage.setItem(PREFIX + name, value);
  } catch {
    showError("The browser cannot save this setting, so it lasts until the page closes.");
  }
}

/** Calls `listener` with the name of each preference that another tab changes. */
export function watchPreferences(listener) {
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX) && listener(key.slice(PREFIX.length)));
}
