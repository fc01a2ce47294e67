import { fetchFile } from "../api/client";

export async function download(path: string, name: string, body?: object) {
  // A blob's address has the page's origin, so it must not keep a type that a browser would run.
  const inert = new Blob([await fetchFile(path, body)], { type: "application/octet-stream" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(inert);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** In an `img`, and from such an address, an SVG runs no script and loads nothing. */
export async function dataUrl(path: string, type: string) {
  const content = new Blob([await fetchFile(path)], { type });
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(content);
  });
}
