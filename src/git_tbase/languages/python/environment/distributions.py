"""Reading which distributions are installed, from their metadata. The answer is cached until they change."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from git_tbase.core.debug import log
from git_tbase.core.model import digest, to_text
from git_tbase.system import disk

QUOTED_PATH = r"""'/(?:[^'\\\n]|\\.)*'|"/(?:[^"\\\n]|\\.)*\""""
"""An absolute path as a Python literal, which is how the finders of editable installs hold them."""


class Distribution(NamedTuple):
    """One installed package, under its canonical name."""

    name: str
    version: str
    """With a digest of the files if they came from no index, since a version does not identify those."""
    modules: list[str]
    entry_points: dict[str, dict[str, str]]
    """By group and name."""
    source: str | None
    """The folder that it was installed from."""
    editable: bool
    finders: list[str]
    """The modules through which an editable install leads to its source."""
    targets: list[str]
    """The files and folders that those modules name."""
    compiled_here: list[str]
    """Its compiled files, if they were built on this machine and so hold its paths."""


class Installation(NamedTuple):
    """What some site-packages folders hold."""

    distributions: list[Distribution]
    pth_dirs: list[str]
    """What .pth files add to `sys.path`."""
    links: list[str]
    """Packages that are symbolic links to their source."""
    stamp: str


def installation(folders: Sequence[str], cache: Path) -> Installation:
    """Read what is installed in `folders`, or take it from `cache` if nothing there has changed."""
    cache_file = cache / digest(repr([Distribution._fields, *folders]))
    listing = [entry for folder in folders for entry in sorted(disk.entries(folder), key=lambda e: e.name)]
    stamp = digest(repr([(entry.path, _stamp(entry.path)) for entry in listing]))
    match disk.recall(cache_file):
        case [distributions, pth_dirs, links, known] if known == stamp:
            return Installation([Distribution(*fields) for fields in distributions], pth_dirs, links, stamp)
    paths = [Path(entry.path) for entry in listing]
    pth_dirs = [line for path in paths for line in pth_lines(path) if os.path.isabs(line)]
    # `setup.py develop` leaves the metadata beside the source.
    developed = [Path(entry.path) for folder in pth_dirs for entry in disk.entries(folder)]
    found = [
        *(_read(path, None) for path in paths if path.suffix in (".dist-info", ".egg-info")),
        *(_read(path, str(path.parent)) for path in developed if path.suffix == ".egg-info"),
    ]
    links = [entry.path for entry in listing if entry.is_symlink()]
    result = Installation([item for item in found if item], pth_dirs, links, stamp)
    disk.remember(cache_file, result)
    return result


def pth_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a .pth file that Python acts on, with folders made absolute."""
    if path.suffix != ".pth" or path.name.startswith(".") or not path.is_file():
        return
    for line in to_text(path.read_bytes()).removeprefix("\ufeff").splitlines():
        if line.startswith(("import ", "import\t")):
            yield line
        elif line.strip() and not line.startswith("#"):
            yield os.path.normpath(path.parent / line.rstrip())


def _stamp(path: str) -> str:
    """Return text that changes when this entry of site-packages changes what is installed."""
    if path.endswith(".dist-info"):
        return disk.stamp(path) + disk.stamp(f"{path}/METADATA")
    return disk.stamp(path) if path.endswith((".egg-info", ".pth", "_finder.py")) else ""


def _read(path: Path, developed_in: str | None) -> Distribution | None:
    """Read one .dist-info or .egg-info; None if it is broken. `developed_in` is for `setup.py develop`."""
    import ast
    import csv
    import json
    from importlib.metadata import PathDistribution
    from urllib.parse import unquote, urlsplit

    from packaging.utils import canonicalize_name

    installed = PathDistribution(path)
    try:
        metadata = installed.metadata
        if not metadata["Name"]:
            raise ValueError("its metadata has no name")
        name, version = canonicalize_name(metadata["Name"]), metadata["Version"] or "0"
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        rows = [row for row in csv.reader((installed.read_text("RECORD") or "").splitlines()) if row]
        declared = (installed.read_text("top_level.txt") or "").split()
        # No index takes a wheel with this tag.
        is_built_here = "-linux_" in (installed.read_text("WHEEL") or "")
        points: dict[str, dict[str, str]] = {}
        for point in installed.entry_points:
            points.setdefault(point.group, {})[point.name] = point.value
    except (OSError, KeyError, TypeError, ValueError, csv.Error):  # An install that was interrupted.
        log.debug("passing over %s", path, exc_info=True)
        return None
    code = [row for row in rows if _top_level_module(row[0])]
    source = unquote(urlsplit(origin["url"]).path) if "dir_info" in origin else developed_in
    editable = bool(developed_in or origin.get("dir_info", {}).get("editable"))
    if origin and not editable:
        version += "+" + digest(repr(sorted(row for row in code if not row[0].endswith(".pyc"))))[:12]
    finders = [path.parent / row[0] for row in code if editable and re.fullmatch(r"[^/]+\.py", row[0])]
    finders = [finder for finder in finders if finder.is_file()]
    literals = [text for file in finders for text in re.findall(QUOTED_PATH, to_text(file.read_bytes()))]
    modules = sorted({*declared, *(_top_level_module(row[0]) for row in code)})
    targets = [ast.literal_eval(text) for text in literals]
    compiled = [str(path.parent / row[0]) for row in code if is_built_here and row[0].endswith(".so")]
    return Distribution(
        name, version, modules, points, source, editable, list(map(str, finders)), targets, compiled
    )


def _top_level_module(file: str) -> str:
    """Return the top-level module that an installed file belongs to, or ""."""
    top, *below = PurePosixPath(file).parts or ("",)
    if not below:
        top = top.partition(".")[0] if top.endswith((".py", ".so")) else ""
    return top if top.isidentifier() and top != "__pycache__" else ""
