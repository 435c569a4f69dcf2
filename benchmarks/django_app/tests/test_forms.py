import pytest
from library.forms import BookForm, ReviewForm, SearchForm, SuggestionForm


@pytest.mark.parametrize(
    ("data", "errors"),
    [
        ({}, []),
        ({"text": "ab", "genre": "novel"}, []),
        ({"text": "a"}, ["text"]),
        ({"text": "a" * 21}, ["text"]),
        ({"genre": "opera"}, ["genre"]),
    ],
)
def test_search(data, errors):
    assert list(SearchForm(data).errors) == errors


@pytest.mark.parametrize(
    ("data", "errors"),
    [
        ({}, []),
        ({"title": "a" * 41}, ["title"]),
        ({"isbn": "9780000000010"}, ["isbn"]),
        ({"genre": "opera"}, ["genre"]),
        ({"copies": 0}, ["copies"]),
        ({"copies": 10}, ["copies"]),
    ],
)
def test_book(author, data, errors):
    valid = {"title": "Odes", "author": author.pk, "genre": "verse", "copies": 1}
    assert list(BookForm(valid | data).errors) == errors


def test_title_is_tidied(author):
    form = BookForm({"title": "High   Tide", "author": author.pk, "genre": "novel", "copies": 9})
    assert form.save().title == "High Tide"


@pytest.mark.parametrize(
    ("data", "errors"),
    [
        ({"stars": 5}, []),
        ({"stars": 1, "text": "Dull"}, []),
        ({"stars": 1}, ["text"]),
        ({"stars": 0}, ["stars"]),
        ({"stars": 6}, ["stars"]),
    ],
)
def test_review(data, errors):
    assert list(ReviewForm(data).errors) == errors


@pytest.mark.parametrize(("urgent", "subject"), [("", "Odes"), ("on", "Urgent: Odes")])
def test_suggestion_subject(urgent, subject):
    form = SuggestionForm({"email": "rita@example.com", "title": "Odes", "urgent": urgent})
    assert form.is_valid()
    assert form.subject() == subject


def test_suggestion_needs_an_address():
    assert SuggestionForm({"email": "rita", "title": "Odes"}).errors == {
        "email": ["We cannot write to that."]
    }
