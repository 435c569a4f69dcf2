"""The edit to a hook manager's settings that makes it run the gate."""

import difflib
from pathlib import Path
from typing import NamedTuple

from git_tbase.core.model import to_bytes
from git_tbase.hooks import insertions, simple_git_hooks
from git_tbase.hooks.js_objects import JsObject
from git_tbase.hooks.managers import CALL, Manager, lefthook_folders
from git_tbase.hooks.stages import GATE
from git_tbase.system import disk

# Goes ahead of the user's own commands, which may end the script early, and leaves them git's input.
CALL_SHARING_INPUT = f'refs=$(mktemp); cat >"$refs"; exec <"$refs" 9<"$refs"; rm "$refs"; {CALL} <&9 || exit'
LEFTHOOK_SCRIPT = {"runner": "sh", "use_stdin": True}


class Edit(NamedTuple):
    """A file's text before and after. A new file is a script."""

    path: Path
    old: str
    new: str

    def describe(self) -> list[str]:
        """Say which lines to add or change, so that a person can make the edit."""
        old, new = self.old.splitlines(), self.new.splitlines()
        lines = []
        for kind, start, _, first, last in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
            if kind == "insert":
                lines += [f"add this to {self.path}, at line {start + 1}:", *new[first:last]]
            elif kind == "replace":
                lines += [f"change line {start + 1} of {self.path} to:", *new[first:last]]
        return lines

    def make(self) -> None:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o777)
        self.path.write_bytes(to_bytes(self.new))


def gate_edits(root: Path, manager: Manager) -> list[Edit]:
    """Return the edits that add the gate, or none if the settings are written in a way that leaves doubt."""
    path, old = manager.settings, disk.text(manager.settings)
    scripts = []
    if manager.name == "husky":
        # The comment keeps a carriage return out of the command.
        call = CALL_SHARING_INPUT if old.strip() else f"{CALL} || exit"
        new = insertions.into_script(old, f"{call} # blocks a push that breaks a test")
    elif manager.name == "lefthook":
        new = _into_lefthook(path, old)
        script = root / [*lefthook_folders(old), ".lefthook"][0] / GATE / "tbase"
        if not script.exists():
            scripts.append(Edit(script, "", f"{CALL}\n"))
    else:
        new = _into_simple_git_hooks(path)
    return [*scripts, Edit(path, old, new)] if new else []


def _into_lefthook(path: Path, text: str) -> str | None:
    if path.suffix == ".toml":
        return insertions.into_toml(text, (GATE, "scripts", "tbase"), LEFTHOOK_SCRIPT)
    if path.suffix in (".json", ".jsonc"):
        whole = JsObject.exported(text, is_json=True)
        return insertions.into_object(whole, (GATE, "scripts"), {"tbase": LEFTHOOK_SCRIPT}) if whole else None
    return insertions.into_yaml(text, (GATE, "scripts"), {"tbase": LEFTHOOK_SCRIPT})


def _into_simple_git_hooks(path: Path) -> str | None:
    entries = simple_git_hooks.entries(path)
    if entries and entries.has(GATE):
        return insertions.into_string(entries, GATE, f"{CALL_SHARING_INPUT}; ")
    return insertions.into_object(entries, (), {GATE: CALL}) if entries else None
