import pytest


class Luck:
    """Decides from outside the repository whether a flaky test fails. `source` defines `unlucky()`."""

    def __init__(self, file):
        self.file = file
        self.source = (
            "def unlucky():\n"
            f"    with open({str(file)!r}, 'r+') as file:\n"
            "        draws = file.read()\n"
            "        file.seek(0), file.write(draws[1:]), file.truncate()\n"
            "    return draws[:1] == 'F'\n"
        )
        self.draw("")

    def draw(self, draws):
        """The next runs fail at each "F" of `draws`, and pass from its end on."""
        self.file.write_text(draws)


@pytest.fixture
def luck(tmp_path):
    return Luck(tmp_path / "draws")
