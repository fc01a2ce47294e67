// The part of a conversation that the browser keeps, since the server does not have it.
import { about } from "../../api/server";
import type { Schemas } from "../../api/types";
import type { Attachment, Reading, Selection } from "../../files/selection";
import { StoredRecords } from "../../lib/stored";
import type { Turn } from "./turn";

export type Options = Pick<
  Schemas["AskBody"],
  "samples" | "language" | "model" | "fallbacks" | "private" | "allow_write" | "mount" | "glossary"
>;

/** A file that the session has been given, and how it was read then. */
export interface HeldFile {
  attachment: Attachment;
  reading: Reading;
}

export interface SavedConversation {
  draft: string;
  options: Options;
  /** The data that waits for the next turn. */
  pending: Selection;
  held: HeldFile[];
  usedUploads: string[];
  turns: Turn[];
  askedAt: string;
}

/** The name under which the conversation that has not begun is saved. No session can have it. */
export const NOT_BEGUN = "(new)";

/** This token's, by the names of their sessions. */
export const savedConversations = () =>
  new StoredRecords<SavedConversation>(`conversations/${about.value?.token ?? ""}`);

export const emptyConversation = (options: Options = {}): SavedConversation => ({
  draft: "",
  options,
  pending: { attachments: [], reading: {} },
  held: [],
  usedUploads: [],
  turns: [],
  askedAt: "",
});
