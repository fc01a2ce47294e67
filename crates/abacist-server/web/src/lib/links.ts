// The addresses of the page's screens.

export const recipeLink = (name: string) => `/recipes/${encodeURIComponent(name)}`;

/** With `run`, the link leads to that run's turn. */
export const conversationLink = (name: string, run?: string) =>
  `/conversations/${encodeURIComponent(name)}${run ? `#${run}` : ""}`;
