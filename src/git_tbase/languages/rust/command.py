"""`CargoCommand`: reading and changing the words of a `cargo test` command."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from git_tbase.languages.rust.output import Json
from git_tbase.runners.common.commands import Flags, RunnerCall, quoted

PACKAGE_FLAGS = Flags("-p= --package= --workspace --all --exclude=")
TARGET_FLAGS = Flags(
    "--lib --bins --bin= --tests --test= --examples --example= --benches --bench= --all-targets --doc"
)
_WITH_VALUE = Flags(
    "-F= --features= -j= --jobs= --profile= --target= --manifest-path= --config= -Z= --message-format="
)
_THREADS = Flags("--test-threads=")
_HARNESS_WITH_VALUE = _THREADS | Flags("--skip= -Z= --shuffle-seed=")


class CargoCommand(NamedTuple):
    """A call of `cargo test`. Words keep their shell quoting."""

    call: RunnerCall
    """Its words end where those for the test programs begin."""
    harness: Sequence[str] = ()
    """The words after `--`."""

    @classmethod
    def of(cls, call: RunnerCall, *more: Sequence[str]) -> "CargoCommand":
        """Join a call with more lists of words, each of which may have a `--` of its own."""
        own, harness = list[str](), list[str]()
        for words in (call.words, *more):
            end = words.index("--") if "--" in words else len(words)
            own += words[:end]
            harness += words[end + 1 :]
        return cls(call._replace(words=own), harness)

    def text(self) -> str:
        return self.call.text([*self.call.words, *(["--", *self.harness] if self.harness else [])])

    def metadata(self) -> str:
        """Return the command that describes the workspace. A wrapper script is taken to test its folder's."""
        start = self.call.words[: self._start - 1] if "test" in self.call.words else ["cargo"]
        manifest = [word for word, own in Flags("--manifest-path=").marked(self.call.words) if own]
        return " ".join([*self.call.before, *start, "metadata --no-deps --format-version=1", *manifest])

    def adding(self, *words: str) -> "CargoCommand":
        return self._replace(call=self.call._replace(words=[*self.call.words, *quoted(words)]))

    def without(self, flags: Flags) -> "CargoCommand":
        return self._replace(call=self.call._replace(words=flags.removed(self.call.words)))

    def for_tests(self, *words: str) -> "CargoCommand":
        """Return the command with more arguments for the test programs."""
        return self._replace(harness=[*self.harness, *quoted(words)])

    def one_at_a_time(self) -> "CargoCommand":
        return self._replace(harness=[*_THREADS.removed(self.harness), "--test-threads=1"])

    def skipping(self, tests: Iterable[str]) -> "CargoCommand":
        """Return the command without these tests. Under a filter of its own, longer names go too."""
        skips = [f"--skip={test}" for test in tests]
        is_exact = "--exact" in self.harness or self.has_filter
        return self.for_tests(*skips, *([] if is_exact or not skips else ["--exact"]))

    @property
    def _start(self) -> int:
        words = self.call.words
        return words.index("test") + 1 if "test" in words else len(words)

    @property
    def has_filter(self) -> bool:
        """Whether the command already chooses tests by a part of their name."""
        own = (PACKAGE_FLAGS | TARGET_FLAGS | _WITH_VALUE).removed(self.call.words[self._start :])
        rest = [*own, *_HARNESS_WITH_VALUE.removed(self.harness)]
        return Flags("--skip=").among(self.harness) or any(not word.startswith("-") for word in rest)

    def _values(self, flags: str) -> list[str]:
        own = [word.strip("'\"") for word, is_own in Flags(flags).marked(self.call.words) if is_own]
        return [word.partition("=")[2] or word for word in own if "=" in word or not word.startswith("-")]

    def _names(self, flags: str, name: str) -> bool:
        return any(fnmatchcase(name, pattern.partition("@")[0]) for pattern in self._values(flags))

    def packages_among(self, metadata: Json) -> list[Json]:
        """Return the workspace's packages that the command tests."""
        packages: list[Json] = metadata["packages"]
        if Flags("--workspace --all").among(self.call.words):
            return [package for package in packages if not self._names("--exclude=", package["name"])]
        if self._values("-p= --package="):
            return [package for package in packages if self._names("-p= --package=", package["name"])]
        default = metadata.get("workspace_default_members")
        return [package for package in packages if default is None or package["id"] in default]

    @property
    def runs_doc_tests(self) -> bool:
        return "--doc" in self.call.words or not TARGET_FLAGS.among(self.call.words)

    def tests(self, target: Json) -> bool:
        """Return whether the command runs the tests of this target."""
        words, kind = self.call.words, target["kind"][0]
        if kind == "custom-build":
            return False
        if not TARGET_FLAGS.among(words):
            return bool(target["test"])
        if "--all-targets" in words or ("--tests" in words and target["test"]):
            return True
        if kind not in ("bin", "test", "example", "bench"):
            return "--lib" in words
        plural = "--benches" if kind == "bench" else f"--{kind}s"
        return (plural in words and kind != "test") or self._names(f"--{kind}=", target["name"])

    def builds(self, target: Json) -> bool:
        """Return whether the command fails if this target does not build. By default, examples count."""
        is_example = target["kind"] == ["example"]
        return self.tests(target) or (is_example and not TARGET_FLAGS.among(self.call.words))
