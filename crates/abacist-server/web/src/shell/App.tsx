import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { LocationProvider, useLocation } from "preact-iso/router";
import { countReviews, may, refreshAbout } from "../api/server";
import { isRefused, token } from "../api/token";
import type { Schemas } from "../api/types";
import { useLoad } from "../lib/hooks";
import { Ask } from "../screens/ask/Ask";
import { Conversation } from "../screens/ask/conversation";
import { Dashboard } from "../screens/dashboard/Dashboard";
import { Recipe } from "../screens/recipes/Recipe";
import { Recipes } from "../screens/recipes/Recipes";
import { Reviews } from "../screens/review/Reviews";
import { Run } from "../screens/runs/Run";
import { Runs } from "../screens/runs/Runs";
import { Heading } from "../ui/parts";
import { Empty, Loaded } from "../ui/states";
import { Download } from "./Download";
import { Header } from "./Header";
import { SignIn } from "./SignIn";

/** The server's `page.rs` lists the same paths. */
function screenAt(path: string, conversation: Conversation): [Schemas["Scope"], ComponentChildren] {
  const [, place, name] = path.split("/").map(decodeURIComponent);
  switch (place) {
    case "runs":
      return ["runs", name ? <Run key={name} id={name} /> : <Runs />];
    case "review":
      return ["review", <Reviews />];
    case "recipes":
      return ["exec", name ? <Recipe key={name} name={name} /> : <Recipes />];
    case "dashboard":
      return ["runs", <Dashboard />];
    default:
      return ["ask", <Ask conversation={conversation} />];
  }
}

function Screens({ path }: { path: string }) {
  // It is held here, so that a look at another screen does not end it.
  const conversation = useMemo(() => new Conversation(), []);
  useLayoutEffect(() => () => conversation.stop(), []);
  const [scope, screen] = screenAt(path, conversation);
  return (
    <>
      <Download isWorking={conversation.isWorking.value} />
      {may(scope) ? (
        screen
      ) : (
        <>
          <Heading title="Not for this token" />
          <Empty title={`This screen needs the scope “${scope}”`}>
            Ask the server's operator for a token that has it, then sign in with that.
          </Empty>
        </>
      )}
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
  // As a page load would: a screen reader and the Tab key start at the new screen.
  useLayoutEffect(() => {
    if (lastPath.current === path) return;
    lastPath.current = path;
    main.current?.focus();
    scrollTo(0, 0);
  }, [path]);
  return (
    <>
      <Header isSignedIn={!isRefused.value && greeting.data === used} />
      <main ref={main} class="stack" tabIndex={-1}>
        {isRefused.value ? (
          <SignIn greeting={greeting} />
        ) : (
          <Loaded from={greeting} what="abacist">
            {(greeted) => greeted === used && <Screens key={used} path={path} />}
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
