"""Changes that break a test which a naive selector would replay.

A trap is the text of a package. `# FILE` starts a file, `<<old|new>>` marks the change, and PKG is the
package's name. A file that is empty on one side does not exist there. The change breaks `test_broken`.
"""

import re
import shutil
import textwrap
from typing import NamedTuple

from support import tools
from support.project import Project

PYTHONS = ["3.9", "3.11", "3.13"]
SURROUNDINGS = {
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = --doctest-modules\n",
    ".tbase.toml": "retries = 0\n",
    "test_bystander.py": "def test_bystander():\n    assert True\n",
}
_EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)


class Trap(NamedTuple):
    package: str
    text: str

    def files(self, side):
        """Side 1 is before the change, and side 2 after it."""
        _, *pieces = re.split(r"(?m)^# (\S+\.\w+)\n", textwrap.dedent(self.text).replace("PKG", self.package))
        files = {f"{self.package}/__init__.py": ""}
        for name, text in zip(pieces[::2], pieces[1::2], strict=True):
            text = _EDIT.sub(lambda edit: edit[side], text)
            files[f"{self.package}/{name}"] = text if text.strip() else None
        return files

    @property
    def before(self):
        return {name: text for name, text in self.files(1).items() if text is not None}

    @property
    def change(self):
        before = self.files(1)
        return {name: text for name, text in self.files(2).items() if text != before[name]}


def named(**texts):
    return {name: Trap(f"trap_{name}", text) for name, text in texts.items()}


class Field:
    """One recorded repository that holds many traps, since recording each apart would take minutes."""

    def __init__(self, top, traps, python, packages=()):
        self.project = project = Project(top)
        project.activate(tools.shared_venv(*packages, python=python))
        project.init(SURROUNDINGS | {name: text for trap in traps for name, text in trap.before.items()})
        run = project.baseline()
        assert not run.json["failures"], run.stdout
        shutil.copytree(project.home / "state", project.top / "recorded")

    def spring(self, trap):
        project = self.project
        project.git("reset", "-q", "--hard")
        project.git("clean", "-qfd")
        shutil.rmtree(project.home / "state")
        shutil.copytree(project.top / "recorded", project.home / "state")
        project.write(trap.change)
        return project.delta()


def caught(run, trap):
    """Whether the trap's test, or the file that holds it, is a new failure."""
    ids = [failure["id"] for failure in run.json["new_failures"]]
    own = [id for id in ids if id.startswith(f"{trap.package}/")]
    return run.status == 1 and any("broken" in id or "::" not in id for id in own)
