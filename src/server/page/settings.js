// The settings dialog. Its numeric fields are named as in the API.

import { byId } from "./dom.js";
import { readPreference, watchPreferences, writePreference } from "./preferences.js";

const form = byId("settings-form");
const fields = [...form.querySelectorAll("[name]")];
const numbers = fields.filter((field) => field.type === "number");
const darkSystem = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.className = form.elements.theme.value || (darkSystem.matches ? "dark" : "light");
}

function restore(restored) {
  for (const field of restored) field.value = readPreference(field.name);
  applyTheme();
}

export function systemPrompt() {
  return form.elements.system.value.trim();
}

/** The fields of a request that the user has set. */
export function samplingFields() {
  const set = numbers.filter((field) => field.value !== "").map((field) => [field.name, field.valueAsNumber]);
  const thinking = form.elements.thinking.value;
  return { ...Object.fromEntries(set), ...(thinking && { enable_thinking: thinking === "on" }) };
}

export function startSettings() {
  restore(fields);
  watchPreferences((name) => restore(fields.filter((field) => field.name === name)));
  darkSystem.addEventListener("change", applyTheme);
  for (const type of ["input", "change"]) {
    form.addEventListener(type, ({ target }) => {
      if (target.validity.valid) writePreference(target.name, target.value);
      applyTheme();
    });
  }
  byId("open-settings").addEventListener("click", () => byId("settings").showModal());
  // Escape closes the dialog without the form's checks.
  byId("settings").addEventListener("close", () => restore(numbers.filter((field) => !field.validity.valid)));
  byId("reset-sampling").addEventListener("click", () => {
    for (const field of numbers) {
      field.value = "";
      writePreference(field.name, "");
    }
  });
}
