"""The probe is no package of tbase's, so `lint-imports` does not see it."""

import ast
from graphlib import TopologicalSorter

from git_tbase.languages.python.runs.plan import PROBE


def test_no_modules_of_the_probe_import_each_other_in_a_circle():
    imports = {}
    for path in PROBE.rglob("*.py"):
        module = path.relative_to(PROBE).with_suffix("").parts
        imports[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
                imports[module] |= {source, *((*source, alias.name) for alias in node.names)}

    order = [".".join(module[1:]) for module in TopologicalSorter(imports).static_order()]

    assert order.index("tracing.recorder") < order.index("tracing.caches.ledger")
