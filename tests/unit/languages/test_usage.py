"""Which packages a JavaScript or PHP project may load, and what its lock files say of them."""

import json

import pytest

from git_tbase.languages import javascript, php
from git_tbase.runners.language import Code


def in_use(language, root, files, installed):
    for path, content in installed.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(json.dumps(content))
    code = Code(files, lambda paths: {path: files[path].encode() for path in paths if path in files}, root)
    return language.LANGUAGE.manifests.packages_in_use(code)


def test_javascript_uses_what_it_names_its_test_tools_and_all_that_those_need(tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "tsx --test", "lint": "eslint"}, "dependencies": {"idle": ""}}',
        "src/a.ts": 'import "@shop/money/round"; require("removed");',
        "eslint.config.js": 'import "eslint";',
    }
    packages = {name: {"version": "1"} for name in ("digits", "eslint", "idle", "tsx", "babel-preset-a")}
    packages["@shop/money"] = {
        "version": "2",
        "dependencies": {"digits": "1"},
        "devDependencies": {"idle": "1"},
    }
    installed = {f"node_modules/{name}/package.json": manifest for name, manifest in packages.items()}

    found = in_use(javascript, tmp_path, files, installed)

    assert {name: found[name] for name in [*packages, "removed"] if name in found} == {
        "@shop/money": "2",
        "babel-preset-a": "1",
        "digits": "1",
        "removed": "",
        "tsx": "1",
    }


def test_php_uses_the_namespaces_that_it_names_what_loads_itself_and_all_that_those_need(tmp_path):
    files = {
        "composer.json": '{"require": {"php": "^8", "a/money": "^1", "a/idle": "^1", "a/removed": "^1"}}',
        "src/Cart.php": r"<?php use A\Money\Euro;",
    }
    packages = [
        {"name": "a/money", "autoload": {"psr-4": {"A\\Money\\": ""}}, "require": {"a/digits": "1"}},
        {"name": "a/digits", "autoload": {"psr-4": {"A\\Digits\\": ""}}},
        {"name": "a/idle", "autoload": {"psr-4": {"A\\Idle\\": ""}}},
        {"name": "a/helpers", "autoload": {"psr-4": {"A\\Helpers\\": ""}, "files": ["functions.php"]}},
    ]

    found = in_use(php, tmp_path, files, {"vendor/composer/installed.json": {"packages": packages}})

    assert sorted(found) == ["a/digits", "a/helpers", "a/money", "a/removed", "phpunit/phpunit"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("yarn.lock", '"@a/b@^1.0.0", "@a/b@^1.1.0":\n  version "VERSION"\n\nc@^1:\n  version "1.0.0"\n'),
        ("yarn.lock", '"@a/b@npm:^1.0.0":\n  version: VERSION\n  resolution: "@a/b@npm:VERSION"\n'),
        ("pnpm-lock.yaml", "packages:\n\n  '@a/b@VERSION':\n    resolution: {integrity: VERSION}\n"),
        ("pnpm-lock.yaml", "packages:\n\n  /@a/b/VERSION:\n    dev: true\n"),
        ("bun.lock", '{"packages": {"@a/b": ["@a/b@VERSION", "", {}, "sha512-VERSION"],}}'),
    ],
)
def test_upgrade_in_a_lock_file_is_put_down_to_its_package(path, text):
    manifests = javascript.LANGUAGE.manifests
    old, new = (manifests.requirements(path, text.replace("VERSION", v).encode()) for v in ("1.2.0", "1.3.0"))

    assert {name for name, _ in old ^ new} == {"@a/b"}
    assert [manifests.breaks_pin(old, "@a/b", version) for version in ("1.2.0", "1.3.0")] == [False, True]
