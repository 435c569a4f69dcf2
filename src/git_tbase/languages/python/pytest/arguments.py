"""What pytest's arguments do to a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_tbase.core.model import Tier

REPORTING_FLAGS = frozenset(
    {
        *("-v", "-q", "-l", "--verbose", "--quiet", "--showlocals", "--no-showlocals", "--full-trace"),
        *("--no-header", "--no-summary", "--no-fold-skipped", "--force-short-summary", "--xfail-tb"),
        *("--disable-warnings", "--disable-pytest-warnings", "--setup-show", "--no-cov"),
    }
)
REPORTING_VALUES = frozenset(
    {
        *("-r", "--report-chars", "--tb", "--color", "--code-highlight", "--durations", "--durations-min"),
        *("--verbosity", "--show-capture", "--junitxml", "--junit-xml", "--junitprefix", "--junit-prefix"),
    }
)
NARROWING_FLAGS = frozenset({"-x", "--exitfirst"})
NARROWING_VALUES = frozenset({"-k", "-m", "--deselect", "--ignore", "--ignore-glob", "--maxfail"})


class Argument(NamedTuple):
    words: tuple[str, ...]
    tier: Tier


def tier_of(args: Sequence[str]) -> Tier:
    return Tier.weakest(argument.tier for argument in classify(args))


def classify(args: Sequence[str]) -> Iterator[Argument]:
    """Each option with its value, and each path. A word after an unknown option is taken as its value."""
    words = list(reversed(args))
    while words:
        word = words.pop()
        tier, open_ended = _option(word) if word.startswith("-") else (_path(word), False)
        if open_ended and words and (tier is not Tier.READ_ONLY or not words[-1].startswith("-")):
            yield Argument((word, words.pop()), tier)
        else:
            yield Argument((word,), tier)


def _path(word: str) -> Tier:
    # pytest reads more arguments from @FILE.
    return Tier.READ_ONLY if word.startswith("@") else Tier.RESULTS_ONLY


def _option(word: str) -> tuple[Tier, bool]:
    """Its tier, and whether its value may be the next word."""
    if word.startswith("--"):
        name, equals, _ = word.partition("=")
        return _tier(name), not equals and name not in REPORTING_FLAGS | NARROWING_FLAGS
    # Short options can be joined, and the last can have its value attached: -xvk adds, -rfE.
    tiers = []
    for place, letter in enumerate(word[1:], 2):
        tiers.append(_tier(f"-{letter}"))
        if f"-{letter}" not in REPORTING_FLAGS | NARROWING_FLAGS:
            return Tier.weakest(tiers), place == len(word)
    return Tier.weakest(tiers or [Tier.READ_ONLY]), False


def _tier(name: str) -> Tier:
    if name in REPORTING_FLAGS | REPORTING_VALUES:
        return Tier.COMPLETE
    return Tier.RESULTS_ONLY if name in NARROWING_FLAGS | NARROWING_VALUES else Tier.READ_ONLY
