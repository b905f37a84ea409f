// Bundle each entry point into the Python package, where the result is committed so that installing needs no Node.
// Usage: node build.js [ENTRY]...
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const OUTPUT_FILES = {
  page: "../src/microbelink/report/assets/page.min.js",
  workspace: "../src/microbelink/server/assets/workspace.min.js",
};
const PACKAGE_PATH_PATTERN = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
// Either of these would end or corrupt the <script> element that contains the bundle.
const HTML_MARKUP_PATTERN = /<\/script|<!--/i;

function readLicenseNotice(packageDirectory) {
  const { name, version } = JSON.parse(readFileSync(`${packageDirectory}/package.json`, "utf8"));
  const licenseFile = readdirSync(packageDirectory).find((fileName) => /^licen[cs]e/i.test(fileName));
  if (!licenseFile) throw new Error(`The bundled package ${name} has no licence file.`);
  const licenseText = readFileSync(`${packageDirectory}/${licenseFile}`, "utf8");
  return `${name} ${version}\n\n${licenseText.replaceAll("\r", "").trim()}`;
}

/** Return a comment with the licence of each package that has code in the bundle of `metafile`. */
function formatLicenseComment(metafile) {
  const [{ inputs }] = Object.values(metafile.outputs);
  const bundledPaths = Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
  const packageDirectories = new Set(bundledPaths.flatMap((path) => path.match(PACKAGE_PATH_PATTERN) ?? []));
  const notices = [...packageDirectories].map(readLicenseNotice).sort();
  return `/*! The licences of the bundled libraries\n\n${notices.join("\n\n---\n\n").replaceAll("*/", "* /")}\n*/\n`;
}

const requestedEntries = process.argv.slice(2);
const entries = requestedEntries.length > 0 ? requestedEntries : Object.keys(OUTPUT_FILES);
for (const entry of entries) {
  const { outputFiles, metafile } = await build({
    entryPoints: [`src/${entry}/main.tsx`],
    bundle: true,
    minify: true,
    format: "iife",
    target: "es2022",
    legalComments: "none",
    metafile: true,
    write: false,
  });
  const bundle = outputFiles[0].text + formatLicenseComment(metafile);
  if (HTML_MARKUP_PATTERN.test(bundle)) throw new Error(`The bundle ${entry} matches ${HTML_MARKUP_PATTERN}.`);
  writeFileSync(OUTPUT_FILES[entry], bundle);
}
