import pytest

from git_tbase.languages.javascript import manifests as javascript
from git_tbase.languages.php import manifests as php
from git_tbase.languages.python.manifests import breaks_pin, installed_versions, requirements
from git_tbase.runners.language import UNNAMED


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


def changed(path, template, old, new, read=requirements):
    before, after = (read(path, template.replace("<>", text).encode()) for text in (old, new))
    return {name for name, _ in before ^ after}


POETRY = '[tool.poetry.dependencies]\nother = "3"\ndep = '
LOCKED = '[[package]]\nname = "dep"\nversion = "1"\n'


@pytest.mark.parametrize(
    ("path", "template", "old", "new"),
    [
        ("requirements.txt", "other\ndep<>==2.0", "", "[socks]"),
        ("requirements.txt", "dep<> \\\n  --hash=sha256:00", "<2", "<3"),
        ("requirements.txt", "dep==1; python_version < '<>'", "3.10", "3.11"),
        ("requirements.txt", "dep @ git+https://example.com/x.git@<>", "aaa", "bbb"),
        ("requirements.txt", "-e git+https://example.com/x.git@<>#egg=dep", "aaa", "bbb"),
        ("requirements.txt", "https://example.com/dep-<>-py3-none-any.whl", "1.0", "2.0"),
        ("pyproject.toml", '[project.optional-dependencies]\ntest = ["dep<>==2.0"]', "", "[socks]"),
        ("pyproject.toml", '[tool.uv.sources]\ndep = {git = "https://x", rev = "<>"}', "aaa", "bbb"),
        ("pyproject.toml", POETRY + '{git = "https://x", rev = "<>"}', "aaa", "bbb"),
        ("pyproject.toml", POETRY + '{version = "1", extras = [<>]}', "", '"socks"'),
        ("pyproject.toml", POETRY + '[{version = "1", python = "<>"}]', "3.10", "3.11"),
        ("pyproject.toml", '[project]\ndependencies = [\n  "dep==<>",\n', "1", "2"),
        ("uv.lock", LOCKED + 'source = {git = "https://x#<>"}', "aaa", "bbb"),
        ("poetry.lock", LOCKED + '[package.source]\nresolved_reference = "<>"', "aaa", "bbb"),
        ("pdm.lock", LOCKED + 'revision = "<>"', "aaa", "bbb"),
        ("pylock.toml", '[[packages]]\nname = "dep"\nvcs = {commit-id = "<>"}', "aaa", "bbb"),
        ("Pipfile", '[packages]\ndep = {git = "https://x", ref = "<>"}', "aaa", "bbb"),
        ("Pipfile.lock", '{"default": {"dep": {"version": "==1", "extras": [<>]}}}', "", '"socks"'),
        ("setup.py", 'setup(install_requires=["other", "dep<>==2.0"])', "", "[socks]"),
        ("setup.cfg", "[options]\ninstall_requires = dep<>==2.0", "", "[socks]"),
        ("environment.yml", "dependencies:\n  - dep=<>", "1.0", "2.0"),
    ],
)
def test_extra_revision_marker_and_range_count_as_changes(path, template, old, new):
    assert changed(path, template, old, new) == {"dep"}


@pytest.mark.parametrize(
    ("path", "template", "old", "new"),
    [
        ("requirements.txt", "<>", "My_Dep[b,a]>=1,<2", "my-dep [a, b] <2, >=1  # why"),
        ("requirements.txt", "dep==1 --hash=sha256:<>", "00", "11"),
        ("uv.lock", LOCKED + 'wheels = [{hash = "<>"}]', "00", "11"),
    ],
)
def test_spelling_and_hashes_are_no_change(path, template, old, new):
    assert changed(path, template, old, new) == set()


def test_a_url_that_names_no_package_may_be_any():
    assert changed("requirements.txt", "git+https://example.com/x.git@<>", "aaa", "bbb") == {UNNAMED}


def test_a_locked_revision_counts_for_npm_and_composer():
    npm = '{"packages": {"node_modules/dep": {"version": "1", "resolved": "git+ssh://x#<>"}}}'
    composer = '{"packages": [{"name": "a/dep", "version": "dev-main", "source": {"reference": "<>"}}]}'

    assert changed("package-lock.json", npm, "aaa", "bbb", javascript.requirements) == {"dep"}
    assert changed("composer.lock", composer, "aaa", "bbb", php.requirements) == {"a/dep"}


@pytest.mark.parametrize(
    ("path", "text", "allowed", "ruled_out"),
    [
        ("requirements.txt", "dep<2", "1.9", "2.5"),
        ("requirements.txt", "dep>=1.0\ndep==1.*", "1.5rc1", "2.0"),
        ("requirements.txt", "dep[socks]==1", "1.0+local", ""),
        ("requirements.txt", "dep<2; os_name == 'nt'\ndep>3; os_name != 'nt'", "4", "2.5"),
        ("pyproject.toml", POETRY + '"^1.2"', "1.9", "2.0"),
        ("pyproject.toml", POETRY + '"^0.2.3"', "0.2.9", "0.3"),
        ("pyproject.toml", POETRY + '"~1.2.3"', "1.2.9", "1.3"),
        ("pyproject.toml", POETRY + '"^1 || ^3"', "3.1", "2.0"),
        ("pyproject.toml", '[dependency-groups]\nold = ["dep>=4,<5"]\nnew = ["dep>=5,<6"]', "5.2", "6"),
        ("pyproject.toml", '[project]\ndependencies = ["dep"]\n[dependency-groups]\na = ["dep<2"]', "1", "2"),
        ("uv.lock", LOCKED + LOCKED.replace('"1"', '"2"'), "2", "3"),
        ("environment.yml", "dependencies:\n  - dep=1.2", "1.2.5", "1.3"),
    ],
)
def test_a_version_outside_the_range_breaks_it(path, text, allowed, ruled_out):
    asked = requirements(path, text.encode())

    assert (breaks_pin(asked, "dep", allowed), breaks_pin(asked, "dep", ruled_out)) == (False, True)


def test_a_requirement_with_no_range_allows_anything():
    assert not breaks_pin(requirements("requirements.txt", b"dep\nother<1"), "dep", "source.abc")


def test_installed_packages_are_known_by_module_and_by_distribution():
    packages = {"yaml": "pyyaml==6.0", "my_ns": "ns-a==1, ns-b==2"}

    assert installed_versions(packages) == {
        "yaml": "",
        "pyyaml": "6.0",
        "my-ns": "",
        "ns-a": "1",
        "ns-b": "2",
    }
