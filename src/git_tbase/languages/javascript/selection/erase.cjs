// Reads TypeScript sources as JSON, and writes each without its types, or null where the compiler refuses it.
// No settings of the project are read. Whatever any settings might keep is kept: imports, fields and JSX.
const { readFileSync } = require("node:fs");
const { createRequire, stripTypeScriptTypes } = require("node:module");
const { pathToFileURL } = require("node:url");

const here = createRequire(`${process.cwd()}/`);
// Returns what a package would import with. pnpm shows a package's dependencies to that package alone.
const within = (name, from = here) => createRequire(from.resolve(`${name}/package.json`));
const load = (name, from = here) => import(pathToFileURL(from.resolve(name)));
const isTsx = (path) => path.endsWith(".tsx");
const KEEPING = { verbatimModuleSyntax: true, useDefineForClassFields: true };

function esbuild(from) {
  const { transform } = from("esbuild");
  const options = { jsx: "preserve", tsconfigRaw: { compilerOptions: KEEPING } };
  return async (path, text) => (await transform(text, { ...options, loader: isTsx(path) ? "tsx" : "ts" })).code;
}

async function vite() {
  const from = within("vite", within("vitest"));
  if (!from("./package.json").dependencies.rolldown) return esbuild(from);
  const { transformSync } = await load("rolldown/utils", from);
  return (path, text) => {
    const options = { jsx: "preserve", tsconfig: false, typescript: { onlyRemoveTypeImports: true } };
    const { code, errors } = transformSync(path, text, options);
    return errors.length ? null : code;
  };
}

function swc() {
  const { transformSync } = here("@swc/core");
  return (path, text) => {
    const jsc = { parser: { syntax: "typescript", tsx: isTsx(path) }, target: "esnext", transform: KEEPING };
    return transformSync(text, { swcrc: false, jsc }).code;
  };
}

function typescript() {
  const { JsxEmit, ModuleKind, ScriptTarget, transpileModule, versionMajorMinor } = here("typescript");
  const kinds = { jsx: JsxEmit.Preserve, module: ModuleKind.ESNext, target: ScriptTarget.ESNext };
  const compilerOptions = { ...KEEPING, ...kinds, preserveValueImports: parseInt(versionMajorMinor) < 5 || undefined };
  return (fileName, text) => {
    const { outputText, diagnostics } = transpileModule(text, { fileName, compilerOptions, reportDiagnostics: true });
    return diagnostics.length ? null : outputText;
  };
}

async function babel() {
  const { transformAsync, version } = await load("@babel/core");
  const options = { onlyRemoveTypeImports: true, ...(version.startsWith("7.") && { allowDeclareFields: true }) };
  const settings = { babelrc: false, configFile: false, browserslistConfigFile: false };
  const presets = [[here.resolve("@babel/preset-typescript"), options]];
  return async (filename, text) => {
    const parserOpts = { plugins: isTsx(filename) ? ["jsx"] : [] };
    return (await transformAsync(text, { ...settings, filename, presets, parserOpts })).code;
  };
}

const node = () => (_, text) => stripTypeScriptTypes(text);

async function attempt(work) {
  try {
    return await work();
  } catch {
    return null;
  }
}

async function main({ files, usesVite }) {
  let erase;
  // The quickest that is installed.
  for (const find of usesVite ? [vite] : [() => esbuild(within("tsx")), swc, typescript, babel, node]) {
    erase ??= await attempt(find);
  }
  const texts = await Promise.all(files.map(([path, text]) => attempt(() => erase(path, text))));
  process.stdout.write(JSON.stringify(texts));
}

main(JSON.parse(readFileSync(0, "utf8")));
