// Which screen each path shows. The server's `page.rs` lists the same first parts.
import type { ComponentChildren } from "preact";
import type { Schemas } from "../api/types";
import { Ask } from "../screens/ask/Ask";
import { Conversations } from "../screens/conversations/Conversations";
import { Dashboard } from "../screens/dashboard/Dashboard";
import { Recipe } from "../screens/recipes/Recipe";
import { Recipes } from "../screens/recipes/Recipes";
import { OneReview, Reviews } from "../screens/review/Reviews";
import { Run } from "../screens/runs/Run";
import { Runs } from "../screens/runs/Runs";

export interface Section {
  path: string;
  label: string;
  scope: Schemas["Scope"];
  main(): ComponentChildren;
  /** The screen at `PATH/NAME`. */
  item?(name: string): ComponentChildren;
}

export const SECTIONS: Section[] = [
  { path: "/", label: "Ask", scope: "ask", main: () => <Ask /> },
  {
    path: "/conversations",
    label: "Conversations",
    scope: "ask",
    main: () => <Conversations />,
    item: (name) => <Ask name={name} />,
  },
  {
    path: "/runs",
    label: "Runs",
    scope: "runs",
    main: () => <Runs />,
    item: (id) => <Run key={id} id={id} />,
  },
  {
    path: "/review",
    label: "Review",
    scope: "review",
    main: () => <Reviews />,
    item: (id) => <OneReview key={id} id={id} />,
  },
  {
    path: "/recipes",
    label: "Recipes",
    scope: "exec",
    main: () => <Recipes />,
    item: (name) => <Recipe key={name} name={name} />,
  },
  { path: "/dashboard", label: "Dashboard", scope: "runs", main: () => <Dashboard /> },
];

/** `undefined` if there is no such screen. */
export function screenAt(path: string) {
  const [, first = "", name, ...rest] = path.split("/");
  const section = SECTIONS.find((one) => one.path === `/${first}`);
  if (!section || rest.length > 0) return undefined;
  if (name === undefined) return { section, content: section.main() };
  try {
    return section.item && { section, content: section.item(decodeURIComponent(name)) };
  } catch {
    // Its escapes are no UTF-8.
    return undefined;
  }
}
