// What the user drops or picks, as files and folders. A folder's hidden files, such as .git and
// .env, often hold secrets, and never leave the browser.

export interface Picked {
  name: string;
  isFolder: boolean;
  /** Each file with its path in the folder, or the one file with its name. */
  files: [path: string, file: File][];
}

const isHidden = (name: string) => name.startsWith(".");

export const pickedFile = (file: File): Picked => ({
  name: file.name,
  isFolder: false,
  files: [[file.name, file]],
});

/** The files of a folder chooser, whose paths all start with the folder's name. */
export function pickedFolder(chosen: File[]): Picked {
  const files: Picked["files"] = [];
  for (const file of chosen) {
    const parts = file.webkitRelativePath.split("/").slice(1);
    if (!parts.some(isHidden)) files.push([parts.join("/"), file]);
  }
  return { name: chosen[0]?.webkitRelativePath.split("/")[0] ?? "", isFolder: true, files };
}

async function* entriesOf(folder: FileSystemDirectoryEntry) {
  const reader = folder.createReader();
  for (;;) {
    // Each call gives only the next hundred or so.
    const batch = await new Promise<FileSystemEntry[]>((ok, fail) => reader.readEntries(ok, fail));
    if (batch.length === 0) return;
    yield* batch;
  }
}

async function filesBelow(folder: FileSystemDirectoryEntry, prefix = "") {
  let files: Picked["files"] = [];
  for await (const entry of entriesOf(folder)) {
    if (isHidden(entry.name)) continue;
    const path = prefix + entry.name;
    if (entry.isDirectory) {
      files = files.concat(await filesBelow(entry as FileSystemDirectoryEntry, `${path}/`));
    } else {
      const file = new Promise<File>((ok, fail) => (entry as FileSystemFileEntry).file(ok, fail));
      files.push([path, await file]);
    }
  }
  return files;
}

/** It must be called during the drop event, after which the browser empties `transfer`. */
export function dropped(transfer: DataTransfer): Promise<Picked[]> {
  const all: (Picked | Promise<Picked>)[] = [];
  for (const item of transfer.items) {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) {
      const files = filesBelow(entry as FileSystemDirectoryEntry);
      all.push(files.then((found) => ({ name: entry.name, isFolder: true, files: found })));
    } else if (file) {
      all.push(pickedFile(file));
    }
  }
  return Promise.all(all);
}
