"""Sorting pytest's arguments by what a run with them may store."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_tbase.core.model import Tier

# FLAGS take no value, and VALUES take one. The first two change only what is printed.
REPORTING_FLAGS = frozenset(
    """
    -v -q -l --verbose --quiet --showlocals --no-showlocals --full-trace --no-header --no-summary
    --no-fold-skipped --force-short-summary --xfail-tb --disable-warnings --disable-pytest-warnings
    --setup-show --no-cov
    """.split()  # noqa: SIM905
)
REPORTING_VALUES = frozenset(
    """
    -r --report-chars --tb --color --code-highlight --durations --durations-min --verbosity --show-capture
    --junitxml --junit-xml --junitprefix --junit-prefix
    """.split()  # noqa: SIM905
)
# These go by pytest's cache, which is empty in each of tbase's runs. Earlier failures run in any case.
CACHE_FLAGS = frozenset({"--lf", "--last-failed", "--ff", "--failed-first"})
NARROWING_FLAGS = frozenset({"-x", "--exitfirst"})
NARROWING_VALUES = frozenset({"-k", "-m", "--deselect", "--ignore", "--ignore-glob", "--maxfail"})


class Argument(NamedTuple):
    """An option with its value, or a path, and what a run with it may store."""

    words: tuple[str, ...]
    tier: Tier


def tier_of(args: Sequence[str]) -> Tier:
    """Return what a run with these arguments may store."""
    return Tier.weakest(argument.tier for argument in classify(args))


def only_stops_early(args: Sequence[str]) -> bool:
    """Return whether every argument that does more than report is `-x` or `--maxfail`."""
    others = (argument.words[0] for argument in classify(args) if argument.tier is not Tier.COMPLETE)
    return all(re.fullmatch(r"-[vql]*x[vqlx]*|--exitfirst|--maxfail(=.*)?", word) for word in others)


def classify(args: Sequence[str]) -> Iterator[Argument]:
    """Yield each option with its value, and each path. A word after an unknown option counts as its value."""
    words = list(reversed(args))
    while words:
        word = words.pop()
        tier, may_take_value = _option(word) if word.startswith("-") else (_path(word), False)
        if may_take_value and words and (tier is not Tier.READ_ONLY or not words[-1].startswith("-")):
            yield Argument((word, words.pop()), tier)
        else:
            yield Argument((word,), tier)


def _path(word: str) -> Tier:
    # pytest reads more arguments from @FILE.
    return Tier.READ_ONLY if word.startswith("@") else Tier.RESULTS_ONLY


def _option(word: str) -> tuple[Tier, bool]:
    """Return an option's tier, and whether the next word may be its value."""
    if word.startswith("--"):
        name, equals, _ = word.partition("=")
        return _tier(name), not equals and name not in REPORTING_FLAGS | CACHE_FLAGS | NARROWING_FLAGS
    # Short options can be joined, and the last can have its value attached: -xvk adds, -rfE.
    tiers = []
    for position, letter in enumerate(word[1:], 2):
        tiers.append(_tier(f"-{letter}"))
        if f"-{letter}" not in REPORTING_FLAGS | NARROWING_FLAGS:
            return Tier.weakest(tiers), position == len(word)
    return Tier.weakest(tiers or [Tier.READ_ONLY]), False


def _tier(name: str) -> Tier:
    if name in REPORTING_FLAGS | REPORTING_VALUES | CACHE_FLAGS:
        return Tier.COMPLETE
    return Tier.RESULTS_ONLY if name in NARROWING_FLAGS | NARROWING_VALUES else Tier.READ_ONLY
