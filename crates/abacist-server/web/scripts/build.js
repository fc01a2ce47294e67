// Builds dist/ from src/. The same sources and lock file give the same bytes.
import { copyFile, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

// The page's policy allows no fonts.
const withoutFonts = {
  name: "without-fonts",
  setup(bundler) {
    bundler.onLoad({ filter: /Temml-Local\.css$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace(/@font-face\s*{[^}]*}/g, ""),
      loader: "css",
    }));
  },
};

async function notice(folder) {
  const { name, version } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file`);
  const text = await readFile(`${folder}/${licence}`, "utf8");
  return `${name} ${version}\n\n${text.replaceAll("\r", "").trim()}\n`;
}

await rm("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { page: "src/main.tsx" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".csv": "text" },
  legalComments: "none",
  banner: { js: "/*! The licences of the bundled libraries are in /assets/licences.txt */" },
  metafile: true,
  plugins: [withoutFonts],
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
const notices = await Promise.all([...new Set(folders)].sort().map(notice));
await writeFile("dist/licences.txt", notices.join(`\n${"-".repeat(72)}\n\n`));
for (const name of ["index.html", "icon.svg"]) await copyFile(`src/${name}`, `dist/${name}`);
