import pytest

from git_tbase.languages.python.functions import functions_in

SOURCE = b'''
class Cart:
    @property
    def total(self):
        def inner(): return 1
        return inner()

    @total.setter
    def total(self, value): self.value = value

    def abstract(self): raise NotImplementedError("no")

    def declared(self):
        """Nothing to run."""

if True:
    async def fetch(url, tries=1): return url
'''


def test_functions_have_the_names_of_traces_and_stubs_are_left_out():
    lines = {name: function.line for name, function in functions_in(SOURCE).items()}

    assert lines == {"Cart.total": 4, "Cart.total.inner": 5, "fetch": 17}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (b"tries=1): return url", b'tries: int = 1):\r\n        "Doc."\r\n        return (url)  # why', []),
        (b"tries=1", b"tries=2", ["fetch"]),
        (b"self.value = value", b"self.other = value", ["Cart.total"]),
    ],
)
def test_digest_follows_only_what_a_call_does(old, new, changed):
    before, after = functions_in(SOURCE), functions_in(SOURCE.replace(old, new))

    assert [name for name in before if before[name].digest != after[name].digest] == changed


@pytest.mark.parametrize("source", [b"def f(:", b"\0", b"x = '\xff'"])
def test_source_that_does_not_parse_has_no_answer(source):
    assert functions_in(source) is None
