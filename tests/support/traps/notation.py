"""How a trap is written.

A trap is the text of a package. `# FILE` starts a file, `<<old|new>>` marks the change, and PKG is the
package's name. A file that is empty on one side does not exist there. The change breaks `test_broken`, or
keeps a file from loading.

Every trap has a budget. The file of `test_broken` is given one more test, `test_innocent`, which has the same
imports and does nothing. By default the change may select every test of the package but that one. A first
line sets another number:

    budget: 1
    # lib.py
    def value(): return <<1|2>>
    # test_it.py
    from PKG import lib
    def test_broken(): assert lib.value() == 1
    def test_other(): assert lib
"""

import re
import textwrap
from typing import NamedTuple

_EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
INNOCENT = "test_innocent"


class Trap(NamedTuple):
    package: str
    text: str
    is_for_pytest: bool = True

    @property
    def budget(self):
        """How many of the trap's own tests the change may select; None is all but the innocent one."""
        heading = self._pieces()[0].strip()
        return int(heading.removeprefix("budget:")) if heading else None

    def _pieces(self):
        """The heading, and then each file's name and text in turn."""
        return re.split(r"(?m)^# (\S+\.\w+)\n", textwrap.dedent(self.text).replace("PKG", self.package))

    def owns(self, id):
        place = id.rpartition(" in ")[2] if id.startswith("(run)::teardown") else id
        return place.startswith(f"{self.package}/")

    def files(self, side):
        """Side 1 is before the change, and side 2 after it."""
        _, *pieces = self._pieces()
        files = {f"{self.package}/__init__.py": ""}
        for name, text in zip(pieces[::2], pieces[1::2], strict=True):
            is_given_innocent = name.rpartition("/")[2].startswith("test_") and "def test_broken" in text
            text = _EDIT.sub(lambda edit: edit[side], text)
            if self.is_for_pytest and is_given_innocent and text.strip():
                text = f"def {INNOCENT}(): pass\n{text}"
            files[f"{self.package}/{name}"] = text if text.strip() else None
        return files

    @property
    def before(self):
        return {name: text for name, text in self.files(1).items() if text is not None}

    @property
    def after(self):
        return {name: text for name, text in self.files(2).items() if text is not None}

    @property
    def change(self):
        before = self.files(1)
        return {name: text for name, text in self.files(2).items() if text != before[name]}


def named(**texts):
    return {name: Trap(f"trap_{name}", text) for name, text in texts.items()}


def named_cases(**texts):
    """Traps for unittest's runners. They would not run an innocent function, so most state their budget."""
    return {name: trap._replace(is_for_pytest=False) for name, trap in named(**texts).items()}
