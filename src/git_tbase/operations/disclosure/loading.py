"""Choosing what may be shown of the facts of loading. Code can name a member or a class after a secret."""

from collections.abc import Iterator

from git_tbase.core.model import WITHHELD, Facts, Files
from git_tbase.operations.disclosure.surroundings import Surroundings
from git_tbase.selection.dependencies import ANY_NAME, OF_LOADING

_IN_A_LIBRARYS_WORDS = ("classes", "offers", "spelled")
"""In these, the words after the subject stand in a library's code."""


def public_loading(facts: Facts, files: Files, around: Surroundings) -> Facts:
    """Return the facts with `ANY_NAME` for each name that is not public, so that their reader runs more."""

    def public(kind: str) -> Iterator[str]:
        for fact in facts[kind]:
            path, colon, rest = fact.rpartition(":")
            subject, *words = rest.split(" ")
            if kind != "offers" and not (path in around.committed and around.is_public(subject)):
                continue
            if kind not in _IN_A_LIBRARYS_WORDS:
                words = [word if around.is_public(word) else ANY_NAME for word in words]
            yield " ".join([path + colon + subject, *words])

    shown = {kind: tuple(dict.fromkeys(public(kind))) for kind in OF_LOADING if kind in facts}
    is_private = any(around.holds_private_value(fact) for one in shown.values() for fact in one)
    is_committed = files.items() <= around.committed.items()
    return shown if is_committed and not is_private else dict.fromkeys(shown, (WITHHELD,))
