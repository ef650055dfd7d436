import type { ReactNode } from "react";
import { Icon } from "./icon.js";

const THEME = "holdfast.theme";

/** Until someone chooses, the system does. */
export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

export function ThemeButton(): ReactNode {
  return (
    <button type="button" className="quiet" aria-label="Light or dark" title="Light or dark" onClick={switchTheme}>
      <Icon name="theme" />
    </button>
  );
}
