import pytest

from git_tbase.languages.javascript import manifests as javascript
from git_tbase.languages.python.manifests import breaks_pin, requirements


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("requirements.txt", "other==3\r\nMy_Dep[extra] == {}  # pinned\r\n"),
        ("pyproject.toml", '[project]\nversion = "{0}"\ndependencies = ["other==3", "my-dep=={0}"]'),
        ("pyproject.toml", '[dependency-groups]\ntest = ["other==3", "my.dep=={}"]'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nother = "3"\nmy-dep = {{version = "{}"}}'),
        (
            "uv.lock",
            '[[package]]\nname = "other"\nversion = "3"\n[[package]]\nname = "my-dep"\nversion = "{}"',
        ),
        ("setup.py", 'setup(install_requires=["other==3", "my-dep=={}"])'),
    ],
)
def test_raised_pin_is_the_only_difference(path, template):
    old, new = (requirements(path, template.format(version).encode()) for version in ("1.0", "2.0"))

    assert {name for name, _ in old ^ new} == {"my-dep"}
    assert breaks_pin(old, "my-dep", "2.0") and not breaks_pin(old, "my-dep", "1.0.0")


def test_scripts_and_version_of_a_package_json_are_no_requirements():
    text = b'{"version": "1", "scripts": {"test": "jest"}, "devDependencies": {"jest": "^30"}}'

    assert javascript.requirements("package.json", text) == {("jest", "^30")}


def test_a_range_is_no_pin():
    assert not breaks_pin(requirements("requirements.txt", b"dep>=1.0\ndep==1.*"), "dep", "2.0")
