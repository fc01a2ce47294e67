// The options of the next question.
import { about, may } from "../../api/server";
import { isReadFrom } from "../../files/selection";
import { CONTROLS } from "../../lib/flags";
import { languageName } from "../../lib/format";
import { Badge, Check, Select } from "../../ui/parts";
import type { Conversation } from "./conversation";
import type { Options } from "./saved";

const named = (names: string[]) => names.map((name) => [name, name] as const);

/** The session's files that were uploaded elsewhere, which this browser cannot send again. */
function filesFromElsewhere({ sources, held, files }: Conversation) {
  const own = [...held.value.map((file) => file.attachment), ...files.selection.value.attachments];
  const others = sources.value.filter((source) => !own.some((one) => isReadFrom(source, one)));
  return others.map(({ origin }) => origin);
}

/** The options that are set, in sight even while their panel is closed. */
export function SettingsInUse({ conversation }: { conversation: Conversation }) {
  const options = conversation.options.value;
  const inUse = [
    (options.private || conversation.isPrivate.value) && "Values are kept from the model",
    options.samples && (options.samples > 1 ? `Up to ${options.samples} programs vote` : "No vote"),
    options.language && languageName(options.language),
    options.model,
    options.mount && `Folder ${options.mount}`,
    options.allow_write && "May propose changes",
    options.fallbacks && "Review if no answer",
    options.glossary && "With your notes",
  ].filter(Boolean);
  if (inUse.length === 0) return null;
  const missing = options.fallbacks ? filesFromElsewhere(conversation) : [];
  return (
    <div class="in-use stack tight small">
      <ul class="row bare" aria-label="Options in use">
        {inUse.map((text) => (
          <li>
            <Badge>{text}</Badge>
          </li>
        ))}
      </ul>
      {missing.length > 0 && (
        <p class="note unsure">
          A question for Review will not have {missing.join(", ")}, unless you add that again here.
        </p>
      )}
    </div>
  );
}

export function Settings({ conversation }: { conversation: Conversation }) {
  if (!about.value) return null;
  const { models, languages, rights } = about.value;
  const { allow_write = [], mounts = [] } = rights.offer ?? {};
  const options = conversation.options.value;
  const isPrivate = conversation.isPrivate.value;
  const { database = "" } = conversation.files.selection.value;
  function set(changed: Options) {
    conversation.options.value = { ...options, ...changed };
  }
  return (
    <div class="settings stack tight small">
      <div class="row bottom">
        <Select
          label={CONTROLS["--samples"]}
          value={String(options.samples ?? "")}
          options={[
            ["", "As the server is set"],
            ["1", "One, no vote"],
            ["3", "Up to 3"],
            ["5", "Up to 5"],
            ["9", "Up to 9"],
          ]}
          onChange={(value) => set({ samples: Number(value) || undefined })}
        />
        <Select
          label="Language"
          value={options.language ?? ""}
          options={[
            ["", "Automatic"],
            ...languages.map((name) => [name, languageName(name)] as const),
          ]}
          onChange={(value) => set({ language: value || undefined })}
        />
        <Select
          label={CONTROLS["--model"]}
          value={options.model ?? models[0] ?? ""}
          options={named(models)}
          onChange={(model) => set({ model: model === models[0] ? undefined : model })}
        />
        {mounts.length > 0 && (
          <Select
            label={CONTROLS["--mount"]}
            value={options.mount?.[0] ?? ""}
            options={[["", "None"], ...named(mounts)]}
            onChange={(value) => set({ mount: value ? [value] : undefined, fallbacks: undefined })}
          />
        )}
      </div>
      <div class="row loose">
        {may("review") && !options.mount && !options.allow_write && (
          <Check
            checked={!!options.fallbacks}
            onChange={(is) => set({ fallbacks: is ? ["repair", "person"] : undefined })}
          >
            Send it to Review if there is no answer
          </Check>
        )}
        <Check
          checked={isPrivate || !!options.private}
          isLocked={isPrivate}
          onChange={(is) => set({ private: is })}
        >
          {CONTROLS["--private"]}
        </Check>
        {allow_write.includes(database) && (
          <Check
            checked={!!options.allow_write}
            onChange={(is) => set({ allow_write: is, fallbacks: undefined })}
          >
            {CONTROLS["--allow-write"]}
          </Check>
        )}
      </div>
      {isPrivate && <p class="quiet">This conversation keeps values from the model for good.</p>}
      {options.fallbacks && (
        <p class="quiet">
          Each question then stands by itself. It has the files, but cannot use earlier answers or
          be followed up.
        </p>
      )}
    </div>
  );
}
