"""Traps for Jest, Vitest and node:test: one project for each runner, with many changes marked in it.

`# FILE` starts a file, and `<<NAME:old|new>>` marks the change of the trap NAME. A file that is empty on one
side does not exist there. The change breaks the test of that name. A trap's budget is the test files that
it may select, and those are also what it must select.
"""

import re
import textwrap
from typing import NamedTuple

_EDIT = re.compile(r"<<(\w+):(.*?)\|(.*?)>>", re.DOTALL)
EVERYTHING = None


class Field(NamedTuple):
    text: str
    budgets: dict

    def __add__(self, other):
        return Field(textwrap.dedent(self.text) + textwrap.dedent(other.text), self.budgets | other.budgets)

    def files(self, *sprung):
        """The project with the changes of these traps. None stands for a file that does not exist."""
        _, *pieces = re.split(r"(?m)^# (\S+\.\w+)\n", textwrap.dedent(self.text))
        texts = (_EDIT.sub(lambda edit: edit[3 if edit[1] in sprung else 2], text) for text in pieces[1::2])
        return {name: text if text.strip() else None for name, text in zip(pieces[::2], texts, strict=True)}


COMMON = Field(
    r"""
    # lib/index.js
    module.exports = { ...require("./cart.js"), ...require("./rates.js"), ...require("./shipped.js") };
    # lib/cart.js
    const label = "🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒"; const one = () => <<astral:1|2>>, two = () => 2;
    function total() { return <<body:1|2>>; }
    function count() { return 5; }
    function unused() { return 0; }
    function nothing() {<<empty_body:| return 2; >>}
    class Cart {
      async size() { return [0].map(() => <<callback:1|2>>)[0]; }
      get owner() { return <<getter:1|2>>; }
      static other() { return 5; }
    }
    const curried = (a) => <<curried:(b) => a|2>>;
    module.exports = { label, one, two, total, count, unused, nothing, Cart, curried };
    # lib/rates.js
    const RATE = <<constant:1|2>>;
    function compute() { return <<run_on_load:1|2>>; }
    exports.rate = RATE;
    exports.computed = compute();
    # lib/names.js
    const LIMIT = <<named_constant:1|2>>;
    exports.limit = () => LIMIT;
    exports.parsed = () => parseInt("1");
    <<shadowed_global:|function parseInt() { return 2; }>>
    <<export_that_is_listed:|exports.listed = () => 0;>>
    # lib/shipped.js
    exports.shipped = function () { return <<function_text:1|2>>; };
    # lib/commented.js
    // <<source_as_text:1|2>>
    # lib/folder/index.js
    module.exports = 1;
    # lib/folder.js
    <<shadowing_file:|module.exports = 2;>>
    # lib/optional.js
    <<optional_import:|module.exports = 2;>>
    # lib/locales/en.js
    exports.word = () => <<computed_import:1|2>>;
    # lib/locales/de.js
    <<computed_import_found:|exports.word = () => 2;>>
    # lib/prices.json
    <<json:1|2>>
    # fixtures/order.txt
    <<fixture:1|2>>
    # fixtures/later.txt
    <<read_with_a_promise:1|2>>
    # fixtures/cases/a.txt
    a
    # fixtures/cases/b.txt
    <<listed_folder:|b>>
    # fixtures/child.txt
    <<read_by_a_child:1|2>>
    # bin/tool.js
    const commands = {
      plain() { return <<child:1|2>>; },
      bare() { return <<child_with_no_variables:1|2>>; },
      shell() { return <<child_through_a_shell:1|2>>; },
      forked() { return <<forked_child:1|2>>; },
      read() { return +require("node:fs").readFileSync("fixtures/child.txt"); },
      unused() { return 0; },
    };
    process.exit(commands[process.argv[2]]() - 1);
    # bin/worker.js
    const work = () => <<worker:1|2>>;
    require("node:worker_threads").parentPort.postMessage(work());
    # suite/cart.test.js
    const lib = require("../lib/index.js");
    check("body", lib.total);
    check("astral", lib.one);
    check("empty_body", () => lib.nothing() ?? 1);
    check("callback", () => new lib.Cart().size());
    check("getter", () => new lib.Cart().owner);
    check("curried", () => (typeof lib.curried(1) === "function" ? 1 : 2));
    check("constant", () => lib.rate);
    check("named_constant", require("../lib/names.js").limit);
    check("shadowed_global", require("../lib/names.js").parsed);
    check("run_on_load", () => lib.computed);
    check("function_text", () => new Function(`return ${lib.shipped}`)()());
    # suite/count.test.js
    const lib = require("../lib/index.js");
    check("bystander", () => lib.count() + lib.two() - lib.Cart.other() - 1);
    check("export_that_is_listed", () => Object.keys(require("../lib/names.js")).length - 1);
    check("variable", () => +(process.env.SHOP_MODE ?? 1));
    # suite/data.test.js
    const fs = require("node:fs");
    const attempt = (load) => { try { return load(); } catch { return 1; } };
    const locale = (name) => require(`../lib/locales/${name}.js`);
    require("../lib/commented.js");
    check("source_as_text", () => +fs.readFileSync("lib/commented.js", "utf8").slice(3));
    check("shadowing_file", () => require("../lib/folder"));
    check("optional_import", () => attempt(() => require("../lib/optional")));
    check("computed_import", () => locale("en").word());
    check("computed_import_found", () => attempt(() => locale("de").word()));
    check("version", () => +require("../package.json").version);
    check("json", () => require("../lib/prices.json"));
    check("fixture", () => +fs.readFileSync("fixtures/order.txt"));
    check("read_with_a_promise", async () => +(await fs.promises.readFile("fixtures/later.txt")));
    check("listed_folder", () => fs.readdirSync("fixtures/cases").length);
    # suite/children.test.js
    const { execFileSync, execSync, fork, spawnSync } = require("node:child_process");
    const { Worker } = require("node:worker_threads");
    const once = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));
    const tool = (name, options) => spawnSync(process.execPath, ["bin/tool.js", name], options).status + 1;
    check("child", () => tool("plain"));
    check("child_with_no_variables", () => tool("bare", { env: {} }));
    check("read_by_a_child", () => execFileSync("node", ["bin/tool.js", "read"]).length + 1);
    check("child_through_a_shell", () => execSync("node bin/tool.js shell").length + 1);
    check("forked_child", async () =>
      (await once(fork("bin/tool.js", ["forked"], { execArgv: [] }), "exit")) + 1);
    check("worker", async () => {
      const worker = new Worker("./bin/worker.js", { execArgv: [] });
      return (await Promise.all([once(worker, "message"), once(worker, "exit")]))[0];
    });
    # suite/new.test.js
    <<new_file:|check("new_file", () => 2);>>
    # set-up/values.js
    exports.forEachFile = () => <<set_up_file:1|2>>;
    """,
    {
        **dict.fromkeys(["body", "astral", "empty_body", "callback", "getter", "function_text"], "cart"),
        **dict.fromkeys(["constant", "run_on_load"], "cart count"),
        **dict.fromkeys(["source_as_text", "shadowing_file", "optional_import", "json"], "data"),
        "version": "data",
        **dict.fromkeys(["computed_import", "computed_import_found"], "data"),
        **dict.fromkeys(["fixture", "read_with_a_promise", "listed_folder"], "data"),
        **dict.fromkeys(["child", "child_with_no_variables", "child_through_a_shell"], "children"),
        **dict.fromkeys(["forked_child", "read_by_a_child", "worker"], "children"),
        **dict.fromkeys(["curried", "named_constant", "shadowed_global"], "cart"),
        "export_that_is_listed": "count",
        "new_file": "new",
        "set_up_file": "cart count data children own",
    },
)
# Each runner's set-up file. `check` declares a test that passes while its function gives 1.
_CHECK = """
    const assert = require("node:assert");
    globalThis.check = (name, value) => test(name, async () => assert.strictEqual(await value(), 1));
    globalThis.fromSetUp = require("./values.js").forEachFile();
"""

NODE = COMMON + Field(
    f"""
    # package.json
    {{"version": "<<version:1|2>>", "scripts": {{"test":
      "NODE_OPTIONS=--no-warnings node --env-file=set-up/a.env -r ./set-up/each.js --test suite/*.test.*"}}}}
    # set-up/each.js
    const {{ test }} = require("node:test");{_CHECK}
    """
    """
    # set-up/a.env
    FROM_FILE=<<variables_file:1|2>>
    # lib/modern.mjs
    export function value() { return <<es_module:1|2>>; }
    export function unused() { return 0; }
    # lib/sizes.json
    <<imported_json:1|2>>
    # suite/own.test.mjs
    import { readFileSync } from "node:fs";
    import { value } from "../lib/modern.mjs";
    import size from "../lib/sizes.json" with { type: "json" };
    check("es_module", value);
    check("imported_json", () => size);
    check("named_import_of_fs", () => +readFileSync(new URL("../fixtures/named.txt", import.meta.url)));
    check("set_up_file", () => fromSetUp);
    check("variables_file", () => +process.env.FROM_FILE);
    # fixtures/named.txt
    <<named_import_of_fs:1|2>>
    """,
    {
        **dict.fromkeys(["es_module", "imported_json", "named_import_of_fs"], "own"),
        "variables_file": EVERYTHING,
    },
)

JEST = COMMON + Field(
    f"""
    # package.json
    {{"version": "<<version:1|2>>", "scripts": {{"test": "jest --coverage"}}}}
    # set-up/each.js{_CHECK}
    """
    """
    # jest.config.js
    module.exports = {
      setupFilesAfterEnv: ["./set-up/each.js"],
      globalSetup: "./set-up/once.js",
      testEnvironment: "./set-up/environment.js",
      globals: { fromSettings: require("./set-up/settings.js") },
    };
    # set-up/settings.js
    module.exports = <<imported_by_the_settings:1|2>>;
    # set-up/once.js
    module.exports = () => {
      process.env.FROM_ONCE = <<global_set_up:1|2>>;
      process.env.SEED = +require("node:fs").readFileSync("fixtures/seed.txt");
    };
    # fixtures/seed.txt
    <<read_by_global_set_up:1|2>>
    # set-up/environment.js
    const paths = [require.resolve("jest")];
    const { TestEnvironment } = require(require.resolve("jest-environment-node", { paths }));
    let kept;
    const make = () => <<environment:1|2>>;
    module.exports = class extends TestEnvironment {
      async setup() { this.global.fromEnvironment = kept ??= make(); }
    };
    # lib/mail.js
    exports.send = () => 0;
    # lib/__mocks__/mail.js
    exports.send = () => <<manual_mock:1|2>>;
    # lib/clock.js
    exports.<<automatic_mock:now|later>> = () => 0;
    # suite/own.test.js
    jest.mock("../lib/mail.js");
    jest.mock("../lib/clock.js");
    check("manual_mock", () => require("../lib/mail.js").send());
    check("automatic_mock", () => (require("../lib/clock.js").now ? 1 : 2));
    check("set_up_file", () => fromSetUp);
    check("global_set_up", () => +process.env.FROM_ONCE);
    check("read_by_global_set_up", () =>
      +process.env.SEED + 0 * require("fs").readFileSync("fixtures/seed.txt"));
    check("imported_by_the_settings", () => fromSettings);
    check("environment", () => fromEnvironment);
    test("snapshot", () => expect(1).toMatchSnapshot());
    # suite/__snapshots__/own.test.js.snap
    // Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing

    exports[`snapshot 1`] = `<<snapshot:1|2>>`;
    """,
    {
        **dict.fromkeys(["manual_mock", "automatic_mock", "snapshot"], "own"),
        **dict.fromkeys(
            ["global_set_up", "read_by_global_set_up", "imported_by_the_settings", "environment"]
        ),
    },
)

VITEST = COMMON + Field(
    f"""
    # package.json
    {{"version": "<<version:1|2>>", "scripts": {{"test": "vitest --changed HEAD"}}}}
    # set-up/each.js{_CHECK}
    """
    """
    # vitest.config.mjs
    import fromSettings from "./set-up/settings.mjs";
    export default {
      test: {
        globals: true, setupFiles: ["set-up/each.js"], globalSetup: "set-up/once.ts", env: { fromSettings },
      },
    };
    # set-up/settings.mjs
    export default "<<imported_by_the_settings:1|2>>";
    # set-up/once.ts
    export function setup(): void { process.env.FROM_ONCE = "<<global_set_up:1|2>>"; }
    # lib/typed.ts
    interface Order {
      price: number;
    }
    export enum Size { Small = <<enumeration:1|2>> }
    export function price(order?: Order): number {
      return order?.price ?? <<typescript:1|2>>;
    }
    export const tax = async (): Promise<number> => <<typescript_arrow:1|2>>;
    export class Till {
      open(): number { return 0; }
    }
    export function unused(): number { return 0; }
    # lib/exotic.ts
    export type * from "./typed";
    export function first(): import("./typed").Size[][0] { return 1; }
    export function second(): number { return 3 - 2; }
    # suite/exotic.test.ts
    import { first } from "../lib/exotic";
    check("syntax_that_the_grammar_lacks", first);
    # lib/mail.ts
    export const send = () => 0;
    # lib/__mocks__/mail.ts
    export const send = () => <<manual_mock:1|2>>;
    # lib/pages/a.ts
    export default 1;
    # lib/pages/b.ts
    <<glob_import:|export default 2;>>
    # posts/a.md
    a
    # posts/b.md
    <<glob_from_the_top:|b>>
    # lib/note.txt
    <<raw_import:1|2>>
    # lib/sizes.json
    <<imported_json:1|2>>
    # suite/own.test.ts
    import { second } from "../lib/exotic";
    import { send } from "../lib/mail";
    import note from "../lib/note.txt?raw";
    import size from "../lib/sizes.json";
    import { price, Size, tax } from "../lib/typed";
    vi.mock("../lib/mail");
    check("typescript", price);
    check("beside_such_syntax", second);
    check("typescript_arrow", tax);
    check("enumeration", () => Size.Small);
    check("manual_mock", send);
    check("raw_import", () => +note);
    check("imported_json", () => size);
    check("glob_import", () => Object.keys(import.meta.glob("../lib/pages/*.ts")).length);
    check("glob_from_the_top", () => Object.keys(import.meta.glob("/posts/*.md", { query: "?raw" })).length);
    check("set_up_file", () => fromSetUp);
    check("global_set_up", () => +process.env.FROM_ONCE);
    check("imported_by_the_settings", () => +process.env.fromSettings);
    test("snapshot", () => expect(1).toMatchSnapshot());
    # suite/__snapshots__/own.test.ts.snap
    // Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html

    exports[`snapshot 1`] = `<<snapshot:1|2>>`;
    """,
    {
        **dict.fromkeys(["typescript", "typescript_arrow", "enumeration", "manual_mock", "snapshot"], "own"),
        **dict.fromkeys(["raw_import", "imported_json", "glob_import", "glob_from_the_top"], "own"),
        **dict.fromkeys(["global_set_up", "imported_by_the_settings"], EVERYTHING),
        "set_up_file": "cart count data children own exotic",
    },
)
