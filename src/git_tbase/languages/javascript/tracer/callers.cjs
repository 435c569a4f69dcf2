// Tells from the stack on whose behalf a call is made. A runner reads every module that it loads, and that
// must not count as a test reading the module's text. So a call is a tool's if a module loader made it, or if
// neither a test nor the project's code led to it.
const { _cache: loadedByNode } = require("node:module");
const paths = require("./paths.cjs");

const FRAMES = 200;
// They only pass a call on.
const GO_BETWEEN = /^node:(?!internal\/(modules|test_runner)\/)/;
// They go through the whole project for its types and tsconfig files, for which the selector has rules of its own.
const CRAWLER = /\/node_modules\/(ts-jest|tsconfck|vite-tsconfig-paths)\//;
// Vite runs its configuration from a bundle there.
const CONFIGURATION = /\/node_modules\/\.vite-temp\//;

const kinds = new Map();
const { captureStackTrace } = Error;

function kindOf(file) {
  if (!kinds.has(file)) {
    let kind = "library";
    if (!file || file.startsWith(__dirname) || GO_BETWEEN.test(file)) kind = undefined;
    else if (CRAWLER.test(file)) kind = "crawler";
    else if (file.startsWith("node:")) kind = "loader";
    else if (CONFIGURATION.test(file) || paths.inProject(file) !== undefined) kind = "project";
    kinds.set(file, kind);
  }
  return kinds.get(file);
}

// Says that the code in `file` loads the tests' modules in place of Node.
exports.addLoader = (file) => kinds.set(file, "loader");

function sitesOnStack(above) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: FRAMES });
    const holder = {};
    captureStackTrace(holder, above);
    return holder.stack.filter((site) => site.getFileName());
  } catch {
    return []; // A test has frozen `Error`.
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

// Jest before version 30 wraps a module in a function of that name.
const isTopLevel = (site) =>
  site.getEnclosingLineNumber() === 1 &&
  (site.getEnclosingColumnNumber() === 1 || site.getFunctionName() === "Object.<anonymous>");

// `behalf` is "project", "tool" or "crawler". `isShared` says that the caller outlives the test file, like
// a custom environment under Jest. `direct` is the kind of the very code that called `observer`.
exports.caller = (scope, observer) => {
  const all = sitesOnStack(observer);
  const sites = all.filter((site) => kindOf(site.getFileName()));
  const files = sites.map((site) => site.getFileName());
  const found = files.findIndex((file) => kindOf(file) !== "library");
  const [nearest, libraries] = [files[found], found < 0 ? sites : sites.slice(0, found)];
  const isFromProject = kindOf(nearest) === "project";
  // Under a test, a library works for the project as it loads, and when it calls back with no trace of that.
  const isForTest = scope.owner && (found < 0 || libraries.some(isTopLevel));
  // Outside the tests, a plugin of the project's may call back into the tool that has called it.
  const isCallBack = !scope.owner && found > 0 && files.includes(files[0], found) && !isTopLevel(sites[found]);
  let behalf = (isFromProject && !isCallBack) || isForTest ? "project" : "tool";
  const inner = files.find((file) => ["project", "crawler"].includes(kindOf(file)));
  if (kindOf(inner) === "crawler") behalf = "crawler";
  const isShared = scope.isSandboxed && isFromProject && nearest in loadedByNode;
  // Jest copies the variables for a test file, whose own reads of them are seen.
  if (sites.some((site) => site.getFunctionName()?.endsWith("createProcessObject"))) behalf = "tool";
  const direct = kindOf(all[0]?.getFileName());
  return {
    behalf,
    isShared,
    direct: direct === "project" || (direct === "library" && behalf === "project") ? direct : "tool",
    nearestFile: files[0],
  };
};
