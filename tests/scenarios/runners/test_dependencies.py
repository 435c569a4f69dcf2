"""An upgraded package is blamed under the runners that do not see what a test loads."""

import json

from support.stacks import Node


def install(project, **versions):
    """Declares and installs packages that export their own version."""
    manifest = {"scripts": {"test": "node --test"}, "dependencies": versions}
    project.write({"package.json": json.dumps(manifest), "node_modules/.package-lock.json": str(versions)})
    for name, version in versions.items():
        project.write(
            {
                f"node_modules/{name}/package.json": json.dumps({"version": version}),
                f"node_modules/{name}/index.js": f'module.exports = "{version}";',
            }
        )


def test_only_the_upgrade_of_a_package_in_use_takes_away_an_excuse(empty):
    Node(empty).init(TestAdd='assert.equal(require("money"), "1.0.0");')
    empty.switch("main")
    install(empty, money="1.0.0", tidy="1.0.0")
    empty.commit()
    empty.switch("upgrade", new=True)
    install(empty, money="2.0.0", tidy="1.0.0")

    (failure,) = empty.delta().json["new_failures"]

    assert failure["note"].startswith("you changed money in package.json;")

    empty.switch("main")
    empty.commit()
    empty.switch("other", new=True)
    install(empty, money="2.0.0", tidy="2.0.0", added="1.0.0")

    assert empty.delta().verdicts == {"unchanged": ["TestAdd"]}
