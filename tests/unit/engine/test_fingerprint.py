"""Which differences between fingerprints `portable` overlooks."""

import pytest

from git_tbase.engine.fingerprint import foreign_parts, portable_part


@pytest.mark.parametrize(
    ("part", "old", "new", "overlooked"),
    [
        ("platform", "linux x86_64", "darwin arm64", True),
        ("interpreter", "cpython 3.13.1", "cpython 3.13.12", True),
        ("interpreter", "cpython 3.12.1", "cpython 3.13.1", False),
        ("interpreter", "cpython 3.11.9", "pypy 3.11.9", False),
        ("node", "v22.3.0", "v22.3.1", True),
        ("node", "v22.3.0", "v22.4.0", False),
        ("go", "go1.22.3 linux/amd64", "go1.22.5 darwin/arm64", True),
        ("go", "go1.22.3 linux/amd64", "go1.23.3 linux/amd64", False),
        ("php", "8.2.37", "8.2.1", True),
        ("rustc", "1.80.0 (051478957 2024-07-21)", "1.80.1 (3f5fd8dd4 2024-08-06)", True),
        ("rustc", "1.82.0-nightly (0514 2024-07-21)", "1.82.0-nightly (3f5f 2024-08-06)", False),
        ("pytest", "9.2.0", "9.2.1", False),
    ],
)
def test_only_the_platform_and_the_runtimes_patch_release_are_overlooked(part, old, new, overlooked):
    assert (portable_part({part: old}) == portable_part({part: new})) is overlooked
    assert foreign_parts({part: old}, {part: new}) == ([old] if overlooked else [])
