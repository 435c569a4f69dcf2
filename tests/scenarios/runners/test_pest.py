r"""Pest, as far as it can be tested without it: a stand-in hands over what a real run wrote.

support/pest/ has the files that Pest 3.5.0, on PHPUnit 11.4.2, wrote with probe/pest.php for these tests:

    // tests/Unit/cart-totalTest.php
    describe('a cart', function () {
        it('adds (a/b)', fn ($n) => expect($n)->toBeLessThan(10))->with([1, 'big' => 9]);
    });
    it('is empty', fn () => expect(null)->toBeNull());
    // tests/TaxTest.php
    beforeAll(fn () => 1);
    it('taxes', fn () => expect(1)->toBe(1));

In `failing` the limit is 5, `it is empty` reads a missing key, and `beforeAll` throws. In `only`,
`it is empty` is marked with `only()`. The project's folder was replaced by ROOT.
"""

import pytest

from support import tools
from support.hooks import script

RECORDINGS = tools.CHECKOUT / "tests/support/pest"
REPLAY = f"""
while [ "$1" != --log-teamcity ]; do shift; done
[ "$3" = --filter ] && printf '%s\\n' "$4" >>"$FILTERS"
cd '{RECORDINGS}'/"$(cat recording)"
for file in *; do sed "s|ROOT|$OLDPWD|g" "$file" >"$(dirname "${{2#*/resource=}}")/$file"; done
exit "$(cat status)"
"""
CART = "tests/Unit/cart-totalTest.php"


@pytest.fixture
def shop(empty):
    empty.env["FILTERS"] = str(empty.top / "filters")
    script(empty.root / "vendor/bin/pest", REPLAY)
    files = {
        "composer.json": '{"require-dev": {"pestphp/pest": "^3.5"}}',
        "phpunit.xml": '<phpunit failOnWarning="true"/>',
        "vendor/phpunit/phpunit/src/Runner/Version.php": "11.4.2",
        ".tbase.toml": "retries = 1\ntrace = false\ncopy = ['vendor']",
        ".gitignore": "vendor",
        CART: "",
        "tests/TaxTest.php": "",
    }
    empty.init(files).start_feature({"recording": "passing"})
    return empty


def test_failures_are_named_by_file_and_description_and_rerun_by_them(shop):
    shop.write({"recording": "failing"})

    run = shop.delta()

    assert {one["id"]: one["message"] for one in run.json["new_failures"]} == {
        f'{CART}::`a cart` → it adds (a/b) with data set "dataset "big""': (
            "Failed asserting that 9 is less than 5."
        ),
        "tests/TaxTest.php": "down",
        f'(run)::PHP warning in {CART}: Undefined array key "key"': 'PHP warning: Undefined array key "key"',
    }
    only_it = (
        r"\bTests\\Unit\\cart[^:]*totalTest::`a cart` → it adds \(a\/b\) *"
        r'(?: with data set "dataset "big"")?$'
    )
    assert f"vendor/bin/pest --filter '/{only_it}/'" in [one["reproduce"] for one in run.json["new_failures"]]
    assert rf"/\bTests\\TaxTest::|{only_it}/" in (shop.top / "filters").read_text().splitlines()


def test_a_stray_only_silences_the_other_tests(shop):
    shop.write({"recording": "only"})

    run = shop.delta()

    adds = "`a cart` → it adds (a/b) with data set"
    assert run.verdicts == {"silenced": [f'{adds} "(1)"', f'{adds} "dataset "big""', "it taxes"]}
    assert "a test is marked with only(), so Pest runs no others; remove that" in run.json["warnings"]
