// All of a token's conversations: those that are open in this tab, and those that can be opened.
import { computed, signal, untracked } from "@preact/signals";
import { api, byName, got, isNotFound } from "../../api/client";
import type { Schemas } from "../../api/types";
import { uploadIds } from "../../files/selection";
import { deleteUploads } from "../../files/uploads";
import { Conversation } from "./conversation";
import { savedConversations } from "./saved";

/** They stay open, so that a look at another screen does not stop a question. */
const opened = signal<Conversation[]>([]);

/** The name of the conversation that the Ask screen showed last, if that has begun. */
export const lastShown = signal<string | undefined>(undefined);

export const isAnyWorking = computed(() => opened.value.some(({ isWorking }) => isWorking.value));

/** With no name, it is the conversation that has not begun. */
export function openConversation(name?: string) {
  let conversation = opened.peek().find((one) => one.name.peek() === name);
  if (!conversation) {
    conversation = untracked(() => new Conversation(name));
    opened.value = [...opened.peek(), conversation];
  }
  return conversation;
}

function close(isClosed: (conversation: Conversation) => boolean) {
  for (const conversation of opened.value.filter(isClosed)) {
    conversation.close();
    if (lastShown.value === conversation.name.value) lastShown.value = undefined;
  }
  opened.value = opened.value.filter((one) => !isClosed(one));
}

export const closeConversations = () => close(() => true);

/** The conversations of which no turn has been kept, and which only this browser knows. */
function withoutSessions(search: string): Schemas["Conversation"][] {
  const words = search.toLowerCase().split(/\s+/);
  const storage = savedConversations();
  return storage.names().flatMap((name) => {
    const { turns = [], askedAt = "" } = storage.get(name) ?? {};
    const text = turns.map(({ question }) => question.toLowerCase()).join("\n");
    if (!turns[0] || turns.some(({ isKept }) => isKept)) return [];
    if (!words.every((word) => text.includes(word))) return [];
    return [{ name, title: turns[0].question, turns: turns.length, used_at: askedAt }];
  });
}

/** The one that was used last comes first. */
export async function listConversations(search = "") {
  const { sessions } = await got(api.GET("/v1/sessions", { params: { query: { q: search } } }));
  const names = new Set(sessions.map(({ name }) => name));
  const all = [...sessions, ...withoutSessions(search).filter(({ name }) => !names.has(name))];
  return all.sort((a, b) => Date.parse(b.used_at) - Date.parse(a.used_at));
}

/** Deletes its session, its uploads and its draft, if the user confirms. Says whether it did. */
export async function deleteConversation(name: string, title: string) {
  if (!confirm(`Delete “${title}” and its files? Its runs stay on the record.`)) return false;
  const isIt = (conversation: Conversation) => conversation.name.value === name;
  // The session cannot be deleted while a turn holds it.
  opened.value.find(isIt)?.stop();
  try {
    await api.DELETE("/v1/sessions/{name}", byName(name));
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
  close(isIt);
  const storage = savedConversations();
  const saved = storage.get(name);
  storage.set(name, undefined);
  if (saved) {
    await deleteUploads([
      ...new Set([...saved.usedUploads, ...uploadIds(saved.pending.attachments)]),
    ]);
  }
  return true;
}
