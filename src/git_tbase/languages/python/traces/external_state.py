"""Digests of what tests depend on outside the snapshot: variables, ignored files and their folders."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from git_tbase.core.model import digest

ABSENT = ""
SHORTEST_SECRET = 6
# They tell of the terminal, the login, the machine or the tool that started the run, not of the project.
_AMBIENT = re.compile(
    r"_.*|(OLD)?PWD|(.*_)?(HOME|PATH)|.*PATH|USER(NAME|PROFILE)?|LOGNAME|LNAME|HOSTNAME|MAIL|SHELL|SHLVL|PS\d"
    r"|TE?MP(DIR)?|(.*_)?(COLORS?|TERM|TTY|EDITOR|PAGER|DISPLAY|PROXY)|COLOR.*|CLICOLOR.*|TERM.*|COLUMNS|LINES"
    r"|VISUAL|LESS.*|LANG(UAGE)?|STY|WINDOW.*|TMUX.*|CI|BUILD_NUMBER|VIRTUAL_ENV.*|(LOCAL)?APPDATA"
    r"|PYTHON(PYCACHEPREFIX|UNBUFFERED|USERBASE|STARTUP)|.*_CA_(BUNDLE|CERTS)|SSL_CERT_.*"
    r"|(GIT|TBASE|PRE_COMMIT|PREK|HUSKY|PYTEST|LC|XDG|SSH|DBUS|GPG|GNOME|GTK|KDE|QT|VSCODE|ITERM|KITTY|WT|XPC"
    r"|CONDA|MAMBA|PYENV|NVM|UV|PIP|NPM|HOMEBREW|DIRENV|TTY|GITHUB|GITLAB|RUNNER|ACTIONS|CI|BUILDKITE|DRONE)_.*",
    re.IGNORECASE,
)
_UNLISTED = frozenset({"__pycache__", ".DS_Store"})


def is_ambient(name: str) -> bool:
    return _AMBIENT.fullmatch(name) is not None


def masked(path: str, env: Mapping[str, str]) -> str:
    """With the names of variables, between null characters, in place of their values.

    Libraries ask whether a key or a URL is the name of a file.
    """
    values = {
        os.path.normpath(value): name
        for name, value in env.items()
        if len(value) >= SHORTEST_SECRET and os.path.normpath(value) in path and not is_ambient(name)
    }
    pattern = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return re.sub(pattern, lambda match: f"\0{values[match[0]]}\0", path) if values else path


def unmasked(path: str, env: Mapping[str, str]) -> str:
    return re.sub("\0(.*?)\0", lambda match: env.get(match[1], ""), path)


def of_variable(name: str, env: Mapping[str, str]) -> str:
    return digest(f"{name}={env[name]}") if name in env else ABSENT


def of_environment(env: Mapping[str, str]) -> str:
    return digest("\0".join(sorted(f"{name}={value}" for name, value in env.items() if not is_ambient(name))))


def of_file(path: Path) -> str:
    if not os.path.isfile(path):
        return "folder" if os.path.exists(path) else ABSENT
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return "unreadable"


def of_listing(folder: Path) -> str:
    try:
        return digest("\0".join(sorted(set(os.listdir(folder)) - _UNLISTED)))
    except OSError:
        return ABSENT
