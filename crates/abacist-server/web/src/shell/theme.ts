import { computed, signal } from "@preact/signals";
import { stored } from "../lib/stored";

const chosen = stored("theme");
const preference = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(preference.matches);
preference.addEventListener("change", ({ matches }) => {
  systemIsDark.value = matches;
});
chosen.subscribe((theme) => {
  document.documentElement.dataset.theme = theme;
});

export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : systemIsDark.value));

/** Going back to the system's theme follows the system again. */
export function switchTheme() {
  const wantsDark = !isDark.value;
  chosen.value = wantsDark === systemIsDark.value ? "" : wantsDark ? "dark" : "light";
}
