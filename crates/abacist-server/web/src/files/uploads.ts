import { api, byId, Refusal, upload } from "../api/client";
import { about } from "../api/server";
import { count, size } from "../lib/format";
import type { Picked } from "./picked";
import type { Attachment } from "./selection";

/** The server's limit, which is better met before the uploads than after. */
const MOST_FILES_IN_A_FOLDER = 10_000;

function check({ name, files }: Picked) {
  const refusal = (message: string, hint: string) => new Refusal({ kind: "usage", message, hint });
  if (files.length === 0) {
    throw refusal(`The folder ${name} has no files.`, "Hidden ones, such as .env, do not count.");
  }
  if (files.length > MOST_FILES_IN_A_FOLDER) {
    const most = count(MOST_FILES_IN_A_FOLDER);
    throw refusal(`The folder ${name} has more than ${most} files.`, "Add a part of it.");
  }
  const most = about.value?.max_upload_bytes ?? Number.POSITIVE_INFINITY;
  for (const [path, file] of files) {
    if (file.size > most) {
      const message = `${path} is larger than the ${size(most)} that this server takes.`;
      throw refusal(message, "Add a smaller file.");
    }
  }
}

/** An upload that stays behind harms nothing, so failures are ignored. */
export async function deleteUploads(ids: string[]) {
  for (const id of ids) await api.DELETE("/v1/files/{id}", byId(id)).catch(() => {});
}

/** Uploads all of a folder or none of it, since a total over a part would look right. */
export async function uploadAll(picked: Picked, onStart: (index: number) => void) {
  check(picked);
  const uploads: [path: string, id: string][] = [];
  let bytes = 0;
  try {
    for (const [path, file] of picked.files) {
      onStart(uploads.length);
      uploads.push([path, (await upload(file)).id]);
      bytes += file.size;
    }
  } catch (error) {
    deleteUploads(uploads.map(([, id]) => id));
    throw error;
  }
  const { name, isFolder } = picked;
  return { name, isFolder, bytes, uploads: Object.fromEntries(uploads) } satisfies Attachment;
}
