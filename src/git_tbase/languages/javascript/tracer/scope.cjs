// Collects what one thread uses, and writes it down. A scope has an owner: a test file, WHOLE_RUN for what
// the project's own set-up started, or none while the runner works for itself. Each line that is written
// is one JSON object; selection/traces.py lists its keys.
const { appendFileSync, readFileSync } = require("node:fs");
const paths = require("./paths.cjs");

const { parse, stringify } = JSON;

let coverage;
let leftOut;
let uses = new Set();
let sharedUses = new Set();
let children = [];
let childCount = 0;
let isBusy = false;

const scope = (module.exports = {
  WHOLE_RUN: "(run)",
  settings: {},
  owner: undefined,
  // Whether this thread runs the owner's tests itself, and was not just started by them.
  runsTests: false,
  // Whether the tests have a context of their own, while all outside it stays for the next file.
  isSandboxed: false,
  // The test file whose modules are still loaded.
  after: undefined,

  open(settings) {
    Object.assign(scope, { settings, owner: settings.owner });
    paths.setRoot(settings.root);
    if (settings.isTraced) (coverage = require("./coverage.cjs")).start();
  },

  testFile: () => (scope.owner === scope.WHOLE_RUN ? undefined : scope.owner),

  // Returns how often the guard has stopped a file that this launch leaves out; undefined for any other.
  stopsOf(file) {
    if (scope.settings.leavesOut) leftOut ??= parse(readFileSync(`${scope.settings.folder}/left-out`, "utf8"));
    return leftOut?.[file];
  },

  isLeftOut: (file) => scope.stopsOf(file) !== undefined,

  // Starts the scope of a test file.
  enter(file, { isSandboxed = false, sharesModules = false } = {}) {
    // What the thread did before its first file is that file's too, unless the others also rely on it.
    if (scope.owner || (isSandboxed && !scope.isSandboxed)) scope.write({ restart: isSandboxed });
    Object.assign(scope, { after: sharesModules ? scope.owner : undefined, owner: file, runsTests: true, isSandboxed });
  },

  leave() {
    scope.write({ restart: true });
    Object.assign(scope, { owner: undefined, runsTests: false });
  },

  has: (use) => isBusy || uses.has(use),

  add(use, isShared = false) {
    (isShared ? sharedUses : uses).add(use);
  },

  // Returns the settings for a new process or thread. With a `name`, it must report back.
  childSettings(owner, name, isTraced) {
    const id = `${process.pid}-${process.hrtime.bigint()}-${++childCount}`;
    if (name) children.push([id, name]);
    return stringify({ ...scope.settings, id, owner, isTraced });
  },

  // A scope that is not written counts as unseen, so a fault here may be dropped.
  write({ restart = false } = {}) {
    if (isBusy || !scope.settings.isTraced) return;
    isBusy = true;
    try {
      const { owner, runsTests, after, settings } = scope;
      const ran = coverage.take(settings.folder, scope);
      const line = { owner, runsTests, after, uses: [...uses], sharedUses: [...sharedUses], children, ...ran };
      appendFileSync(`${settings.folder}/${settings.id}.jsonl`, `${stringify(line)}\n`);
      [uses, sharedUses, children] = [new Set(), new Set(), []];
      if (restart) coverage.restart();
      else coverage.mark();
    } catch (error) {
      process._rawDebug(`tbase: fault in the tracer: ${error.stack}`);
    } finally {
      isBusy = false;
    }
  },
});
