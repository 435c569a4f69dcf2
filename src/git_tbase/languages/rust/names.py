"""Between the names that Cargo prints and the ids of tbase, which start with the file that holds the test."""

import posixpath
import re
from collections.abc import Container

DOC = " (doc)"
"""Ends the name of a doc test, after the path of the item that it is about."""
MAIN = "(main)"
"""The name of the one test that stands for a program with `harness = false`."""
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")


def file_of(test: str, root: str, files: Container[str]) -> str:
    """Return the file of the innermost module around `test`, in the crate whose top file is `root`."""
    file, folder = root, posixpath.dirname(root)
    for module in test.split("::")[:-1]:
        folder = posixpath.join(folder, module.removeprefix("r#"))
        file = next((path for path in (f"{folder}.rs", f"{folder}/mod.rs") if path in files), file)
    return file


def doc_test(printed: str) -> tuple[str, int, str]:
    """Return a doc test's file, its line, and a name that stays the same when the line does not."""
    match = _DOC_TEST.fullmatch(printed)
    if match is None:
        return "", 0, printed + DOC
    return match[1], int(match[3]), (match[2] or "crate") + DOC


def plain(name: str) -> str:
    """Return the name in an id without the number that tells tests of one name apart."""
    return re.sub(r" #\d+$", "", name)


def is_doc(name: str) -> bool:
    return plain(name).endswith(DOC)


def doc_filter(name: str) -> str:
    """Return a part of the printed name of this doc test. rustdoc would split a filter at its spaces."""
    item = plain(name).removesuffix(DOC)
    return "(line" if item == "crate" else max(item.split(), key=len)
