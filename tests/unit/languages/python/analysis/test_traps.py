"""What each trap's change selects: a field is recorded once, and then only asked."""

from functools import cache

import pytest

from support.traps.fields import FIELDS, QUICK_FIELDS, Field, check_selection


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return cache(lambda field: Field(tmp_path_factory.mktemp(field), FIELDS[field].values()))


@pytest.mark.parametrize(
    ("field", "name"), [(field, name) for field in QUICK_FIELDS for name in FIELDS[field]]
)
def test_what_the_change_breaks_is_selected_and_the_bystander_is_not(recorded, field, name):
    check_selection(recorded(field), FIELDS[field][name])


def test_a_trap_that_selects_more_than_its_budget_fails_the_check(recorded):
    trap = FIELDS["names"]["function_beside_one_that_is_unchanged"]
    stricter = trap._replace(text=trap.text.replace("budget: 1", "budget: 0"))

    with pytest.raises(AssertionError, match="over the budget of 0"):
        check_selection(recorded("names"), stricter)
