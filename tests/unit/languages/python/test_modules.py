import pytest

from git_tbase.languages.python.modules import packages_with, source_of

FILES = dict.fromkeys(
    [
        "src/shop/__init__.py",
        "src/shop/redis.py",
        "docs/conf.py",
        "tools/cli/pyproject.toml",
        "tools/cli/src/shopctl.py",
    ],
    "",
)


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("shop", "src/shop/__init__.py"),
        ("shop.redis", "src/shop/redis.py"),
        ("shopctl", "tools/cli/src/shopctl.py"),
        ("shop.gone", None),
        ("redis", None),
        ("conf", None),
    ],
)
def test_only_a_module_that_an_install_would_provide_is_the_projects_own(module, source):
    assert source_of(module, FILES) == source


def test_a_missing_part_of_an_installed_package_names_no_package():
    assert "python-dateutil" in packages_with("dateutil")
    assert packages_with("dateutil.gone") == []
