import { useLocation } from "preact-iso/router";
import { about, may, waitingReviews } from "../api/server";
import { token } from "../api/token";
import { conversationLink } from "../lib/links";
import { lastShown } from "../screens/ask/conversations";
import { Icon } from "../ui/Icon";
import { SECTIONS } from "./screens";
import { isDark, switchTheme } from "./theme";

/** Ask leads back to the conversation that it showed last. */
const linkTo = (path: string) =>
  path === "/" && lastShown.value ? conversationLink(lastShown.value) : path;

export function Header({ isSignedIn }: { isSignedIn: boolean }) {
  const { path: current, route } = useLocation();
  const here = current.startsWith("/conversations/") ? "/" : `/${current.split("/")[1]}`;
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
          {SECTIONS.filter(({ scope }) => may(scope)).map(({ path, label }) => (
            <a key={path} href={linkTo(path)} aria-current={path === here ? "page" : undefined}>
              {label}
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
              // The next token has no use for this one's run or conversation.
              route("/", true);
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
