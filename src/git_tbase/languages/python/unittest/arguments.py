"""Reading the command lines of `python -m unittest` and of Django's `test` command."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_tbase.core.model import Tier


class Argument(NamedTuple):
    """An option with its value, or a word that names tests, and what a run with it may store."""

    name: str
    """The option, or "" for a word that names tests."""
    value: str
    words: tuple[str, ...]
    tier: Tier


class Options(NamedTuple):
    """A runner's options, each written as "-x" or, if it takes a value, as "-x=". Unknown ones may."""

    reporting: str
    """They change no result."""
    narrowing: str
    others: str

    def tier_of(self, args: Sequence[str]) -> Tier:
        """Return what a run with these arguments may store."""
        return Tier.weakest(argument.tier for argument in self.classify(args))

    def only_stops_early(self, args: Sequence[str]) -> bool:
        """Return whether every argument that does more than report is `--failfast`."""
        return all(one.name in STOPPING for one in self.classify(args) if one.tier is not Tier.COMPLETE)

    def labels(self, args: Sequence[str]) -> list[str]:
        """Return the words that are no option and no option's value."""
        return [argument.value for argument in self.classify(args) if not argument.name]

    def classify(self, args: Sequence[str]) -> Iterator[Argument]:
        """Yield each option with its value, and each other word."""
        tiers = zip(self, (Tier.COMPLETE, Tier.RESULTS_ONLY, Tier.READ_ONLY), strict=True)
        known = {flag: tier for flags, tier in tiers for flag in flags.split()}
        words = list(reversed(args))
        while words:
            word = words.pop()
            name, equals, value = word.partition("=")
            if not word.startswith("-"):
                yield Argument("", word, (word,), Tier.RESULTS_ONLY)
            elif word in known:
                yield Argument(word, "", (word,), known[word])
            elif not word.startswith("--") and word[2:] and f"{word[:2]}=" in known:  # As in -v2.
                yield Argument(word[:2], word[2:].removeprefix("="), (word,), known[f"{word[:2]}="])
            else:
                tier = known.get(f"{name}=", Tier.READ_ONLY)
                if equals or not words or words[-1].startswith("-"):
                    yield Argument(name, value, (word,), tier)
                else:
                    yield Argument(name, words[-1], (word, words.pop()), tier)


STOPPING = ("-f", "--failfast")
UNITTEST = Options(
    reporting="-v --verbose -q --quiet --locals --durations= -c --catch",
    narrowing="-f --failfast -k=",
    others="-b --buffer -s= --start-directory= -p= --pattern= -t= --top-level-directory=",
)
DJANGO = Options(
    reporting="""-v= --verbosity= --timing --durations= --no-color --force-color --traceback
    --noinput --no-input""",
    narrowing="--failfast -k= --tag= --exclude-tag=",
    others="-b --buffer -r --reverse -d --debug-sql --debug-mode --keepdb --pdb --no-faulthandler",
)


def discovery_folder(args: Sequence[str]) -> str | None:
    """Return the folder that `unittest discover` imports tests from; None if `args` are no discovery."""
    if not (args and re.fullmatch("discover", args[0], re.IGNORECASE)):
        return None
    values = {argument.name: argument.value for argument in UNITTEST.classify(args[1:])}
    start, _, top = [*UNITTEST.labels(args[1:]), "", "", ""][:3]
    top = top or values.get("-t") or values.get("--top-level-directory", "")
    return top or start or values.get("-s") or values.get("--start-directory", ".")
