import type { Artifact } from "../api/types";
import { dataUrl } from "../lib/download";
import { size } from "../lib/format";
import { useLoad } from "../lib/hooks";
import { DownloadButton } from "./DownloadButton";
import { Loaded } from "./states";

const PICTURE = /^image\/(png|jpeg|gif|webp|svg\+xml)$/;
const LARGEST_SHOWN = 10_000_000;

function Picture({ file, url }: { file: Artifact; url: string }) {
  const address = useLoad(() => dataUrl(url, file.media_type), [url]);
  return (
    <Loaded from={address} what={file.name}>
      {(src) => <img class="plot" src={src} alt={`${file.name}, which the program drew`} />}
    </Loaded>
  );
}

/** A picture is shown. Any other file, a web page included, can only be saved. */
export function Artifacts({ files }: { files: Artifact[] }) {
  return (
    <>
      {files.map(({ url, ...file }) => (
        <div key={file.name} class="stack tight">
          {url && PICTURE.test(file.media_type) && file.bytes <= LARGEST_SHOWN && (
            <Picture file={file} url={url} />
          )}
          <div class="row small">
            <span class="quiet grow">
              {file.name} · {size(file.bytes)}
            </span>
            {url && (
              <DownloadButton what={file.name} path={url} fileName={file.name.replace(/.*\//, "")}>
                Download
              </DownloadButton>
            )}
          </div>
        </div>
      ))}
    </>
  );
}
