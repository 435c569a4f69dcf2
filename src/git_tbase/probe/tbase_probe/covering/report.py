"""Having coverage.py report on lines that tbase has joined, as it would after a run of its own.

`languages/python/coverage/meter.py` starts this in the suite's folder, with the path of a file that holds the
question. The answer replaces it.
"""

from __future__ import annotations

import json
import os
import sys
from types import ModuleType
from typing import Any
from xml.sax.saxutils import escape


def answer(question: dict[str, Any]) -> dict[str, Any]:
    """Return the total, the threshold and each file's figures, and write the file that is asked for."""
    import coverage
    from coverage.results import should_fail_under

    root, folder = question["root"], question["folder"]
    own = coverage.Coverage(data_file=None, **question["arguments"])
    own._warn_no_data = own._warn_unimported_source = False
    own.start()
    own.stop()
    paths = [f"{root}/{path}" for path in question["points"]]
    for package in {*(own.config.source or ()), *getattr(own.config, "source_pkgs", ())}:
        _seem_imported(package, paths)
    data = own.get_data()  # This adds the files that nothing imported.

    def name_of(path: str) -> str:
        return os.path.relpath(f"{root}/{path}") if own.config.relative_files else f"{root}/{path}"

    points = {name_of(path): own for path, own in question["points"].items()}
    _add(data, points, {name_of(path): plugin for path, plugin in question["plugins"].items()})
    if question["format"] == "data":
        _copy(data, coverage.CoverageData(f"{folder}/file"), root, question["worktree"])
    measured = data.measured_files()
    known = {path: one for path, one in question["known"].items() if name_of(path) in measured}
    files = _analyse(own, sorted(measured - set(map(name_of, known))), f"{folder}/report", root, bool(known))
    if question["format"] == "lcov":
        own.lcov_report(outfile=f"{folder}/file", ignore_errors=True)
    elif question["format"] == "xml":
        own.xml_report(outfile=f"{folder}/file", ignore_errors=True)
        _replace_in(f"{folder}/file", f"<source>{escape(root)}", f"<source>{escape(question['worktree'])}")

    threshold = own.config.fail_under if question["threshold"] is None else question["threshold"]
    precision = own.config.precision if question["precision"] is None else question["precision"]
    files |= known
    covered, size = (sum(one[place] for one in files.values()) for place in (0, 1))
    total = 100.0 * covered / size if size else 100.0
    is_short = should_fail_under(total, threshold, precision)
    return {"percent": total, "threshold": threshold, "is_short": is_short, "files": files}


def _analyse(own: Any, names: list[str], outfile: str, root: str, may_be_empty: bool) -> dict[str, Any]:
    """Return for each file that is reported on how much of it is covered, its size, and its missing lines."""
    from coverage import CoverageException

    if may_be_empty and not names:
        return {}
    try:
        own.json_report(names, outfile=outfile, ignore_errors=True)
    except CoverageException as error:
        if may_be_empty and "No data to report" in str(error):  # The settings omit them all.
            return {}
        raise
    with open(outfile, encoding="utf-8") as file:
        report = json.load(file)
    return {
        os.path.relpath(name, root): [
            one["summary"]["covered_lines"] + one["summary"].get("covered_branches", 0),
            one["summary"]["num_statements"] + one["summary"].get("num_branches", 0),
            one["missing_lines"],
        ]
        for name, one in report["files"].items()
    }


def _seem_imported(package: str, paths: list[str]) -> None:
    """Stand in for a package that the tests imported. coverage.py looks for unused files only in those."""
    part = f"/{package.replace('.', '/')}/"
    folders = {path[: path.rindex(part) + len(part)] for path in paths if part in path}
    if starts := [f"{folder}__init__.py" for folder in folders if os.path.isfile(f"{folder}__init__.py")]:
        sys.modules.setdefault(package, ModuleType(package)).__file__ = min(starts, key=len)


def _add(data: Any, points: dict[str, Any], plugins: dict[str, str]) -> None:
    if data.has_arcs():
        data.add_arcs({name: {tuple(arc) for arc in arcs} for name, arcs in points.items()})
    else:
        data.add_lines({name: set(lines) for name, lines in points.items()})
    data.add_file_tracers(plugins)


def _copy(data: Any, copy: Any, root: str, worktree: str) -> None:
    """Fill `copy` with `data`, under the names that the files have in the worktree."""
    names = {
        name: worktree + name[len(root) :] if name.startswith(f"{root}/") else name
        for name in data.measured_files()
    }
    points_in, add = (data.arcs, copy.add_arcs) if data.has_arcs() else (data.lines, copy.add_lines)
    add({new: points for name, new in names.items() if (points := points_in(name))})
    for name, new in names.items():
        copy.touch_file(new, data.file_tracer(name))


def _replace_in(path: str, old: str, new: str) -> None:
    with open(path, "r+", encoding="utf-8") as file:
        text = file.read().replace(old, new)
        file.seek(0)
        file.truncate()
        file.write(text)


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        question = json.load(file)
    try:
        found = answer(question)
    except Exception as error:
        found = {"problem": str(error) or type(error).__name__}
    with open(path, "w", encoding="utf-8") as file:
        json.dump(found, file)


if __name__ == "__main__":
    main(sys.argv[1])
