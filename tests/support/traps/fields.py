"""Recording many traps at once, and checking what each one's change selects."""

import re
import shutil
from functools import cached_property

from support import in_process, tools
from support.project import Project
from support.traps import children, elsewhere, lasting, laziness, libraries, names, readers, shared_work
from support.traps.notation import INNOCENT

FIELDS = {
    "names": names.TRAPS,
    "readers": readers.TRAPS,
    "shared_work": shared_work.TRAPS,
    "lasting": lasting.TRAPS,
    "elsewhere": elsewhere.TRAPS,
    "children": children.TRAPS,
}
# Recording the others takes too long for tests/unit.
QUICK_FIELDS = ["names", "readers", "shared_work", "lasting", "elsewhere"]
# These are recorded once, in an environment of their own: the traps, the Python and the packages.
SPECIAL_FIELDS = {
    "libraries": (libraries.TRAPS, "3.13", libraries.PACKAGES),
    "laziness": (laziness.TRAPS, laziness.PYTHON, ()),
}
BYSTANDER = "test_bystander.py::test_bystander"
SURROUNDINGS = {
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = --doctest-modules\n",
    ".tbase.toml": "retries = 0\n",
    "test_bystander.py": "def test_bystander():\n    assert True\n",
}


class Field:
    """One recorded repository that holds many traps, since recording each apart would take minutes."""

    def __init__(self, top, traps, python=None, packages=()):
        self.traps = list(traps)
        self.project = project = Project(top)
        project.activate(tools.shared_venv(*packages, python=python))
        project.init(SURROUNDINGS | {name: text for trap in self.traps for name, text in trap.before.items()})
        run = project.baseline()
        assert not run.json["failures"], run.stdout
        self.recorded = set(project.witnessed_ids())
        shutil.copytree(project.home / "state", project.top / "recorded")

    def select(self, trap):
        """What the trap's change selects. Runs no test."""
        self._spring(trap)
        return in_process.selection(self.project)

    def delta(self, trap):
        """A real `delta` on the trap's change, with the store as the recording left it."""
        self._spring(trap)
        shutil.rmtree(self.project.home / "state")
        shutil.copytree(self.project.top / "recorded", self.project.home / "state")
        return self.project.delta()

    def broken_by(self, trap):
        """The ids of the trap's tests that fail after its change, and of its files that do not load."""
        return set(filter(trap.owns, self._failures))

    @cached_property
    def _failures(self):
        """What plain pytest reports with every trap sprung."""
        copy = self.project.at(self.project.top / "sprung")
        files = {name: text for trap in self.traps for name, text in trap.after.items()}
        copy.write(SURROUNDINGS | files)
        # Searching every module for doctests would import it, and so disarm a trap that removes an import.
        tests = sorted(name for name, text in files.items() if "/test_" in name or ">>> " in text)
        options = ["--continue-on-collection-errors", "--assert=plain", "--tb=no", "-rfE"]
        bytecode = {"PYTHONPYCACHEPREFIX": str(copy.home / "cache/pycache")}
        run = copy.run("python", "-B", "-m", "pytest", *options, *tests, env=bytecode)
        assert run.status == 1, run.output
        return re.findall(r"(?m)^(?:FAILED|ERROR) (\S+)", run.stdout)

    def _spring(self, trap):
        self.project.git("reset", "-q", "--hard")
        self.project.git("clean", "-qfd")
        self.project.write(trap.change)


def is_sprung(ids):
    """Whether `test_broken`, a whole file or a shared teardown is among these failures."""
    return any("broken" in id or "::" not in id or id.startswith("(run)::teardown") for id in ids)


def check_selection(field, trap):
    """Asserts that the trap breaks its test, that all it breaks would run, and that little else would."""
    broken = field.broken_by(trap)
    assert is_sprung(broken)

    selection = field.select(trap)

    loaded = selection.collected | {id.partition("::")[0] for id in selection.tests}
    for id in broken:
        if id in field.recorded:
            assert id in selection.tests
        elif "::" in id:
            assert id.partition("::")[0] in selection.collected, f"{id} is new"
        else:
            assert id in loaded, f"{id} does not load"
    assert not selection.whole_suite
    assert BYSTANDER not in selection.tests
    own = sorted(filter(trap.owns, selection.tests))
    budget = trap.budget
    if budget is None:
        budget = sum(trap.owns(id) and not id.endswith(INNOCENT) for id in field.recorded)
    assert len(own) <= budget, f"over the budget of {budget}: {own}"
