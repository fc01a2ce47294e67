import { useLayoutEffect, useRef } from "preact/hooks";
import { LocationProvider, useLocation } from "preact-iso/router";
import { countReviews, may, refreshAbout } from "../api/server";
import { hadAStaleLink, isRefused, token } from "../api/token";
import { useLoad } from "../lib/hooks";
import { forgetEverything } from "../lib/memory";
import { closeConversations, isAnyWorking } from "../screens/ask/conversations";
import { Heading } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { Download } from "./Download";
import { Header } from "./Header";
import { SignIn } from "./SignIn";
import { SECTIONS, screenAt } from "./screens";
import { useScrolling } from "./scrolling";

function Screen() {
  const { path, route } = useLocation();
  const screen = screenAt(path);
  const home = SECTIONS.find(({ scope }) => may(scope));
  // A link to one run or recipe says why it is closed. A whole section just gives way to another.
  const givesWay = home && screen && !may(screen.section.scope) && path === screen.section.path;
  useLayoutEffect(() => {
    if (givesWay) route(home.path, true);
  }, [givesWay]);
  if (givesWay) return null;
  if (!screen) {
    return (
      <>
        <Heading title="Not found" />
        <Empty title="There is no such page">
          Check the address, or <a href="/">go to the start</a>.
        </Empty>
      </>
    );
  }
  if (may(screen.section.scope)) return screen.content;
  return (
    <>
      <Heading title="Not for this token" />
      <Empty title={`This screen needs the scope “${screen.section.scope}”`}>
        Ask the server's operator for a token that has it, then sign in with that.
      </Empty>
    </>
  );
}

/** All that one token sees. Nothing of it is left for the next. */
function SignedIn() {
  useLayoutEffect(
    () => () => {
      closeConversations();
      forgetEverything();
    },
    [],
  );
  return (
    <>
      {hadAStaleLink.value && (
        <p class="note unsure" role="alert">
          The server does not know the token in that link, so you are signed in as before.
        </p>
      )}
      <Download isWorking={isAnyWorking.value} />
      <Screen />
    </>
  );
}

function Shell() {
  const { path } = useLocation();
  const main = useRef<HTMLElement>(null);
  const lastPath = useRef(path);
  const used = token.value;
  const greeting = useLoad(async () => {
    await refreshAbout();
    countReviews();
    return used;
  }, [used]);
  useScrolling();
  // As a page load would: a screen reader and the Tab key start at the new screen. A first
  // question also changes the path, but the screen and its text box stay.
  useLayoutEffect(() => {
    if (lastPath.current === path) return;
    lastPath.current = path;
    hadAStaleLink.value = false;
    if (!document.activeElement?.closest(".composer")) main.current?.focus({ preventScroll: true });
  }, [path]);
  return (
    <>
      <Header isSignedIn={!isRefused.value && greeting.data === used} />
      <main ref={main} class="stack" tabIndex={-1}>
        {isRefused.value ? (
          <SignIn greeting={greeting} />
        ) : (
          <Loaded from={greeting} what="abacist">
            {(greeted) => greeted === used && <SignedIn key={used} />}
          </Loaded>
        )}
      </main>
    </>
  );
}

export const App = () => (
  <LocationProvider>
    <Shell />
  </LocationProvider>
);
