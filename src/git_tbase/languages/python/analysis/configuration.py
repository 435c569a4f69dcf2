"""Whether an edit to a file that may configure pytest can matter to a test."""

import configparser
from posixpath import basename

import tomli

from git_tbase.core.model import to_text

# They check or format source. tbase's own settings are part of the fingerprint.
_BYSTANDERS = frozenset({"tbase", "ruff", "black", "isort", "flake8", "codespell", "pyright", "pycodestyle"})


def matters(path: str, old: bytes | None, new: bytes | None) -> bool:
    if old is None or new is None:
        return True
    try:
        return _settings(path, old) != _settings(path, new)
    except (ValueError, configparser.Error):
        return True


def _settings(path: str, content: bytes) -> object:
    if basename(path).endswith(".toml"):
        document = tomli.loads(to_text(content))
        tools = document.pop("tool", {})
        if not isinstance(tools, dict):
            raise ValueError("[tool] is not a table")
        return document, {name: table for name, table in tools.items() if name not in _BYSTANDERS}
    parser = configparser.RawConfigParser()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(to_text(content))
    return {name: dict(section) for name, section in parser.items() if name not in _BYSTANDERS}
