from datetime import date, timedelta

import pytest
from django.contrib.auth.models import Permission, User
from library.models import Author, Book


@pytest.fixture
def author(db):
    return Author.objects.create(name="Ada Marsh")


@pytest.fixture
def book(author):
    return Book.objects.create(title="Low Tide", author=author)


@pytest.fixture
def shelf(author):
    poet = Author.objects.create(name="Ben Okoro")
    for title in ("Winter", "Autumn", "Summer"):
        Book.objects.create(title=title, author=author)
    Book.objects.create(title="Odes", author=poet, genre="verse", copies=2)
    Book.objects.create(title="Lost", author=poet, withdrawn=True)


@pytest.fixture
def reader(db):
    return User.objects.create_user("rita", password="secret")


@pytest.fixture
def log_in(client, reader):
    def log_in(*permissions):
        reader.user_permissions.set([Permission.objects.get(codename=name) for name in permissions])
        client.force_login(reader)

    return log_in


@pytest.fixture
def lend(book, reader):
    def lend(days_late=0):
        return book.loans.create(reader=reader, due=date.today() - timedelta(days=days_late))

    return lend
