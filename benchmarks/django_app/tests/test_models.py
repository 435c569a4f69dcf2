from datetime import date

import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import ProtectedError
from library.models import Author, Book, Loan, Review
from library.validators import validate_isbn


@pytest.mark.parametrize(("born", "text"), [(None, "Ada"), (1950, "Ada (born 1950)")])
def test_author_as_text(born, text):
    assert str(Author(name="Ada", born=born)) == text


def test_author_needs_only_a_short_name(db):
    Author(name="a" * 30).full_clean()
    with pytest.raises(ValidationError):
        Author(name="a" * 31).full_clean()


def test_author_is_unique(author):
    with pytest.raises(IntegrityError):
        Author.objects.create(name=author.name)


def test_author_of_a_book_stays(book):
    with pytest.raises(ProtectedError):
        book.author.delete()


def test_new_book(book):
    assert (book.slug, book.genre, book.copies, book.withdrawn) == ("low-tide", "novel", 1, False)


def test_given_slug_is_kept(author):
    assert Book.objects.create(title="Low Tide", slug="tide", author=author).slug == "tide"


def test_slug_is_unique(book):
    with pytest.raises(IntegrityError):
        Book.objects.create(title=book.title, author=book.author)


def test_listed_books_are_in_order(shelf):
    assert [book.title for book in Book.objects.listed()] == ["Autumn", "Odes", "Summer", "Winter"]


@pytest.mark.parametrize(("text", "count"), [("mer", 1), ("okoro", 2), ("zebra", 0)])
def test_matching(shelf, text, count):
    assert Book.objects.matching(text).count() == count


def test_rating(book, reader):
    book.reviews.create(reader=reader, stars=4)
    assert book.rating() == 4


def test_one_review_for_each_reader(book, reader):
    book.reviews.create(reader=reader, stars=4)
    with pytest.raises(IntegrityError):
        book.reviews.create(reader=reader, stars=2)


def test_reviews_go_with_their_book(book, reader):
    book.reviews.create(reader=reader, stars=4)
    book.delete()
    assert not Review.objects.exists()


def test_loan_lasts_three_weeks():
    assert (Loan().due - date.today()).days == 21


def test_loan_takes_a_copy(book, lend):
    lend()
    assert book.on_shelf == 0


def test_lent_book_stays(lend):
    with pytest.raises(ProtectedError):
        lend().book.delete()


@pytest.mark.parametrize(("days", "cents"), [(-3, 0), (0, 0), (2, 40), (90, 500)])
def test_fine(lend, days, cents):
    assert lend(days).fine() == cents


def test_returned_loan_is_not_late():
    assert Loan(due=date(2000, 1, 1), returned=True).days_late == 0


def test_valid_isbn():
    validate_isbn("9780000000019")


@pytest.mark.parametrize(
    ("isbn", "code"), [("978", "shape"), ("x" * 13, "shape"), ("9780000000010", "checksum")]
)
def test_invalid_isbn(isbn, code):
    with pytest.raises(ValidationError) as caught:
        validate_isbn(isbn)
    assert caught.value.code == code
