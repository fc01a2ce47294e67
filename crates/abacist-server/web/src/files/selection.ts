// The data of a request, in a form that can be stored, and the fields that send it.
import type { Schemas } from "../api/types";

/** The choices that hold for all the files of a request. */
export type Reading = Pick<
  Schemas["InspectBody"],
  "encoding" | "date_order" | "decimal" | "header_row" | "keep_rows" | "sheet" | "missing"
>;
export type DataFields = Reading &
  Pick<Schemas["InspectBody"], "files" | "folders" | "db" | "column_type">;

/** A file or a folder that has been uploaded. */
export interface Attachment {
  name: string;
  isFolder: boolean;
  /** The id of each upload, by its path in the folder or by the file's name. */
  uploads: Record<string, string>;
  bytes: number;
  /** The types that the user chose, by `SOURCE.COLUMN`. They are kept here to go when it goes. */
  columnTypes?: Record<string, string>;
  /** The input of a recipe that it is for. */
  role?: string;
}

export interface Selection {
  attachments: Attachment[];
  reading: Reading;
  /** The name of a database that the server offers. */
  database?: string;
}

export const isDatabaseFile = ({ name, isFolder }: Attachment) =>
  !isFolder && /\.(db|sqlite3?|duckdb)$/i.test(name);

export const uploadIds = (attachments: Attachment[]) =>
  attachments.flatMap(({ uploads }) => Object.values(uploads));

/** Whether a source was read from this file, this folder, or a file in this folder. */
export const isReadFrom = ({ origin }: Schemas["Source"], { name }: Attachment) =>
  origin === name || origin.startsWith(`${name}/`);

export const columnTypesOf = (attachments: Attachment[]): Record<string, string> =>
  Object.fromEntries(attachments.flatMap(({ columnTypes }) => Object.entries(columnTypes ?? {})));

export function fieldsOf({ attachments, reading, database }: Selection): DataFields {
  let db = database;
  const files: string[] = [];
  const folders: [string, Attachment["uploads"]][] = [];
  for (const attachment of attachments) {
    const { name, isFolder, uploads, role } = attachment;
    const [id = ""] = Object.values(uploads);
    if (isDatabaseFile(attachment)) db = id;
    else if (isFolder) folders.push([role ?? name, uploads]);
    else files.push(role ? `${role}=${id}` : id);
  }
  if (files.length + folders.length === 0) return { db };
  const column_type = columnTypesOf(attachments);
  return { ...reading, db, files, folders: Object.fromEntries(folders), column_type };
}
