"""The runner `tsc`: a type error blocks only if it is new."""

import json

from support import tools
from support.stacks import npm_installation

OPTIONS = {"types": [], "lib": ["es5"], "skipLibCheck": True}
OLD = 'export const old: number = "text";\nexport const older: string = 1;\n'
SOURCES = {
    ".gitignore": "node_modules\n",
    "src/types.ts": "export interface Order { n: number }\n",
    "src/order.ts": 'import type { Order } from "./types";\nexport const order: Order = { n: 1 };\n',
    "src/old.ts": OLD,
    "test/a.test.js": 'require("node:test")("a", () => {});\n',
}


def start(project, script, files):
    tools.need("node")
    for path, target in {"typescript": "typescript", ".bin/tsc": "typescript/bin/tsc"}.items():
        (project.root / "node_modules" / path).parent.mkdir(parents=True, exist_ok=True)
        (project.root / "node_modules" / path).symlink_to(npm_installation(["typescript@5"]) / target)
    project.init(SOURCES | {"package.json": json.dumps({"scripts": {"test": script}})} | files)
    project.baseline()
    project.switch("feature", new=True)


def errors(run, key):
    return [(found["suite"], found["id"].partition(" #")[0]) for found in run.json[key]]


def test_only_a_new_type_error_blocks(empty):
    settings = {"compilerOptions": OPTIONS, "include": ["src"]}
    start(empty, "eslint . && tsc --noEmit && node --test", {"tsconfig.json": json.dumps(settings)})

    empty.edit("test/a.test.js", "{}", "1")
    first = empty.delta()
    assert [suite["counts"]["ran"] for suite in first.json["suites"].values()] == [1, 0]
    assert "`eslint .` (package.json)" in first.json["warnings"][0]

    # One old error moves to an edited line, the other is mended, and a third appears in a file not edited.
    empty.write({"src/old.ts": '// Moved.\n\nexport const renamed: number = "text";\n'})
    empty.edit("src/types.ts", "number", "string")
    run = empty.delta()

    assert errors(run, "new_failures") == [("tsc", "src/order.ts::TS2322")]
    assert [found["line"] for found in run.json["unchanged_failures"]] == [3]
    assert errors(run, "resolved_failures") == [("tsc", "src/old.ts::TS2322")]
    assert (run.json["warnings"], run.json["worktree_writes"]) == ([], [])


def test_one_line_adds_a_check_of_referenced_projects_to_the_tests(empty):
    files = {
        ".tbase.toml": 'suites.types = {runner = "tsc", command = "tsc -b"}',
        "tsconfig.json": json.dumps({"files": [], "references": [{"path": "src"}]}),
        "src/tsconfig.json": json.dumps(
            {"compilerOptions": OPTIONS | {"composite": True, "outDir": "../out"}}
        ),
    }
    start(empty, "node --test", files)

    empty.write({"src/more/new.ts": OLD.partition("\n")[0]})
    run = empty.delta()

    assert list(run.json["suites"]) == ["default", "types"]
    assert errors(run, "new_failures") == [("types", "src/more/new.ts::TS2322")]
    assert len(run.json["unchanged_failures"]) == 2
    assert empty.git("status", "--short") == "?? src/more/"
