"""Digests of what tests depend on outside the snapshot: variables, ignored files and their folders."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from git_tbase.core.debug import suppress_and_log
from git_tbase.core.model import WITHHELD, Files, digest
from git_tbase.core.paths import names_in
from git_tbase.selection.dependencies import EXTERNAL, DependencyKind
from git_tbase.selection.invalidated import Explanation
from git_tbase.selection.rules import Rule

ABSENT = ""
CHANGING = "changing"
"""In place of the digest of a file that changed while the tests ran."""
GENERATED = "generated-"
"""Before the digest of a file that the command writes anew for each run. Only a run can check that."""
SHORTEST_SECRET = 6
# Only a library's reads of these are overlooked. A wildcard must not match a name of the project's: DB_PATH.
# They tell of the terminal, the login, the machine or the tool that started the run, not of the project.
_AMBIENT = re.compile(
    r"_.*|(OLD)?PWD|((JAVA|CARGO|PNPM)_)?HOME|[A-Z]*PATH|(NODE|(DY)?LD_LIBRARY|PKG_CONFIG)_PATH"
    r"|USER(NAME|PROFILE)?|LOGNAME|LNAME|HOSTNAME|MAIL|SHELL|SHLVL|PS\d"
    r"|TE?MP(DIR)?|((NO|FORCE|LS|PY)_)?COLORS?|EDITOR|PAGER|(WAYLAND_)?DISPLAY|(HTTPS?|ALL|NO)_PROXY"
    r"|TTY|COLOR(TERM|FGBG)|CLICOLOR.*|TERM.*|COLUMNS|LINES"
    r"|VISUAL|LESS.*|LANG(UAGE)?|STY|WINDOW.*|TMUX.*|CI|BUILD_NUMBER|VIRTUAL_ENV.*|(LOCAL)?APPDATA"
    r"|PYTHON(PYCACHEPREFIX|UNBUFFERED|USERBASE|STARTUP)|.*_CA_(BUNDLE|CERTS)|SSL_CERT_.*"
    r"|(GIT|TBASE|PRE_COMMIT|PREK|HUSKY|PYTEST|LC|XDG|SSH|DBUS|GPG|GNOME|GTK|KDE|QT|VSCODE|ITERM|KITTY|WT|XPC"
    r"|CONDA|MAMBA|PYENV|NVM|UV|PIP|NPM|HOMEBREW|DIRENV|TTY|GITHUB|GITLAB|RUNNER|ACTIONS|CI|BUILDKITE|DRONE)_.*",
    re.IGNORECASE,
)
_RANDOM_ID = re.compile(rb"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
"""A UUID of version 4."""
_UNLISTED = frozenset({"__pycache__", ".DS_Store"})


def stale(dependencies: Iterable[str], worktree: Path, env: Mapping[str, str]) -> frozenset[str]:
    """Return the dependencies outside the snapshot whose recorded digest is no longer true."""

    def is_stale(dependency: str) -> bool:
        kind, recorded, what = dependency.split(":", 2)
        if kind == DependencyKind.VARIABLE:
            return recorded != of_variable(what, env)
        if kind == DependencyKind.ENVIRONMENT:
            return recorded != (of_matches(what, env) if what else of_environment(env))
        if recorded.startswith(GENERATED):
            return False
        path = worktree / unmasked(what, env)
        return recorded != (of_file(path) if kind == DependencyKind.IGNORED else of_listing(path))

    prefixes = tuple(kind.of("") for kind in EXTERNAL)
    return frozenset(one for one in dependencies if one.startswith(prefixes) and is_stale(one))


def differs_only_in_git(listing: str, worktree: Path, then: Files, now: Files) -> bool:
    """Return whether a stale listing differs only by the snapshots' files, which count as a change."""
    _, recorded, folder = listing.split(":", 2)
    with suppress_and_log(OSError):
        ignored = set(os.listdir(worktree / folder)) - names_in(folder, now)
        return recorded == of_names(ignored | names_in(folder, then))
    return False


def cause_of(dependency: str) -> str:
    """Name what a dependency outside the snapshot is on."""
    kind, _, what = dependency.split(":", 2)
    variables = f"${what.upper()}" if what else "the environment"
    causes = {DependencyKind.VARIABLE: f"${what}", DependencyKind.ENVIRONMENT: variables}
    return causes.get(DependencyKind(kind), what).replace("\0", "%")


def explanation_of(dependency: str) -> Explanation:
    """Say what has changed, given one of the dependencies that `stale` returns."""
    cause = cause_of(dependency)
    if dependency.split(":")[1] == WITHHELD:
        step = f"the record comes from another machine, and does not tell what {cause} was there"
        return Explanation(cause, "which the shared record withholds").then(Rule.OUTSIDE_GIT, step)
    step = f"{cause} is not as it was, outside what git tracks"
    return Explanation(cause, "which has changed").then(Rule.OUTSIDE_GIT, step)


def is_ambient(name: str) -> bool:
    """Return whether a variable describes the terminal, the login or the machine, and not the project."""
    return _AMBIENT.fullmatch(name) is not None


def masked(path: str, env: Mapping[str, str]) -> str:
    """Return `path` with the names of variables, between null characters, in place of their values.

    Libraries ask whether a key or a URL is the name of a file, and a secret must not reach the store.
    """
    names = {
        os.path.normpath(value): name
        for name, value in env.items()
        if len(value) >= SHORTEST_SECRET and os.path.normpath(value) in path and not is_ambient(name)
    }
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda match: f"\0{names[match[0]]}\0", path) if names else path


def unmasked(path: str, env: Mapping[str, str]) -> str:
    """Undo `masked`, with today's values."""
    return re.sub("\0(.*?)\0", lambda match: env.get(match[1], ""), path)


def of_variable(name: str, env: Mapping[str, str]) -> str:
    """Return a digest of one variable's value."""
    return digest(f"{name}={env[name]}") if name in env else ABSENT


def of_environment(env: Mapping[str, str]) -> str:
    """Return a digest of all the variables but the ambient ones."""
    return digest("\0".join(sorted(f"{name}={value}" for name, value in env.items() if not is_ambient(name))))


def matches(pattern: str, names: Iterable[str]) -> list[str]:
    """Return the variables that match `pattern` in any case, but for ambient ones. Only `*` is special."""
    glob = pattern.lower().replace("[", "[[]").replace("?", "[?]")
    return sorted(name for name in names if fnmatchcase(name.lower(), glob) and not is_ambient(name))


def of_matches(pattern: str, env: Mapping[str, str]) -> str:
    """Return a digest of the names of the variables that match `pattern`."""
    names = matches(pattern, env)
    return of_names(names) if names else ABSENT


def of_file(path: Path) -> str:
    """Return a digest of a file's content, or a word for what is there instead."""
    if not os.path.isfile(path):
        return "folder" if os.path.exists(path) else ABSENT
    with suppress_and_log(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return "unreadable"


def of_generated(root: Path, path: str) -> str:
    """Return a digest of a generated file, which is the same in every checkout."""
    with suppress_and_log(OSError):
        content = (root / path).read_bytes().replace(bytes(root), b"")
        # In a compiler's settings, a random id can only name another file of the same build, as Nuxt's does.
        return GENERATED + digest(
            _RANDOM_ID.sub(b"", content) if path.endswith("/tsconfig.json") else content
        )
    return ABSENT


def of_listing(folder: Path) -> str:
    """Return a digest of the names in a folder."""
    with suppress_and_log(OSError):
        return of_names(os.listdir(folder))
    return ABSENT


def of_names(names: Iterable[str]) -> str:
    """Return the digest of a folder that holds these names."""
    return digest("\0".join(sorted(set(names) - _UNLISTED)))
