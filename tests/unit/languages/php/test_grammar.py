import pytest

from git_tbase.languages.php.grammar import GRAMMAR, actions, parse, spans_in
from git_tbase.selection.outline import outline_of

SOURCE = """<?php
namespace Shop;
/** @final */
class Cart {
    const LIMIT = 3;
    abstract function none();
    #[Pure]
    function total(int $tax = 1)
    {
        // Sums up.
        $sum = fn() => "a $tax";
        self::$calls[] = 1;
        return new class { function inner() {} };
    }
}
if (true) { function helper() { return 1; } } else { FUNCTION helper() { ?> b <?php } }
return new class { function up() { return 2; } };
?>
"""


def difference(old, new):
    assert old in SOURCE
    before, after = (outline_of(text.encode(), GRAMMAR) for text in (SOURCE, SOURCE.replace(old, new, 1)))
    return tuple(before.difference_to(after))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_spans_have_the_outlines_names_and_cover_the_signature(ending):
    source = SOURCE.replace("\n", ending).encode()
    spans = spans_in(parse(source))

    assert [span.name for span in spans] == ["Cart.total", "helper", "helper#2", "class.up"]
    assert [span.name for span in spans] == list(outline_of(source, GRAMMAR).functions)
    assert spans[0].lines == range(7, 15)


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("// Sums up.", "/* Adds. */", []),
        ("$sum = fn()", "$sum  =\n fn()", []),
        ("a $tax", "a  $tax", ["Cart.total"]),
        ("inner", "other", ["Cart.total"]),
        ("?> b", "?>  b", ["helper#2"]),
        ("return 2", "return 3", ["class.up"]),
    ],
)
def test_edits_that_stay_inside_the_bodies(old, new, functions):
    assert difference(old, new) == (functions, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 3", "LIMIT = 4"),
        ("$tax = 1", "$tax = 2"),
        ("@final", "@internal"),
        ("#[Pure]", "#[Impure]"),
        ("<?php", "\n<?php"),
        ("?>\n", "?>\n\n"),
        ("$calls[] = 1", "$calls[] = 2"),
        ("return 1;", "\\putenv('A=1');"),
        ("return 1;", "$GLOBALS['a']++;"),
        ("return 1;", "global $a;"),
    ],
)
def test_edits_that_reach_beyond_those_who_call(old, new):
    _, outside = difference(old, new)
    assert outside


@pytest.mark.parametrize(
    ("statement", "acts"),
    [
        ("it('adds', fn ($n) => Cart::fill($n))->with('sums')->skip();", []),
        ("uses(Fresh::class); beforeEach(function () { Cart::fill(1); });", []),
        ("describe('a', fn () => it('b')->expect(1)->not->toBe(2));", []),
        ("describe('a', function () { Cart::fill(1); it('b'); })->skip();", [b"Cart::fill(1);"]),
        ("uses(Fresh::class)->in('Unit')->group('a');", [b"uses(Fresh::class)->in('Unit')->group('a');"]),
        ("expect()->extend('toBeOne', $check);", [b"expect()->extend('toBeOne', $check);"]),
    ],
)
def test_only_what_a_file_of_pests_does_to_others_is_an_action(statement, acts):
    assert actions(parse(f"<?php {statement}".encode())) == acts
