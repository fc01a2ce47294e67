import { useLocation } from "preact-iso/router";
import { about, waitingReviews } from "../api/server";
import { token } from "../api/token";
import { Icon } from "../ui/Icon";
import { isDark, switchTheme } from "./theme";

const PLACES = [
  ["/", "Ask"],
  ["/runs", "Runs"],
  ["/review", "Review"],
  ["/recipes", "Recipes"],
  ["/dashboard", "Dashboard"],
];

export function Header({ isSignedIn }: { isSignedIn: boolean }) {
  const here = `/${useLocation().path.split("/")[1]}`;
  return (
    <header>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <a class="brand" href="/">
        <img src="/assets/icon.svg" alt="" width={26} height={26} /> abacist
      </a>
      {isSignedIn && (
        <nav aria-label="Screens">
          {PLACES.map(([path, name]) => (
            <a key={path} href={path} aria-current={path === here ? "page" : undefined}>
              {name}
              {path === "/review" && waitingReviews.value > 0 && (
                <span class="count">
                  {waitingReviews.value}
                  <span class="unseen"> waiting</span>
                </span>
              )}
            </a>
          ))}
        </nav>
      )}
      <div class="row end small">
        {isSignedIn && token.value && (
          <button
            type="button"
            class="plain"
            onClick={() => {
              token.value = "";
            }}
          >
            Sign out {about.value?.token}
          </button>
        )}
        <button
          type="button"
          class="plain"
          aria-label={`Use the ${isDark.value ? "light" : "dark"} theme`}
          onClick={switchTheme}
        >
          <Icon name={isDark.value ? "sun" : "moon"} />
        </button>
      </div>
    </header>
  );
}
