import pytest
from library.models import Book
from library.templatetags.library_tags import money, stars


def test_home(client):
    response = client.get("/")
    assert (response.status_code, response.url) == (301, "/books/")


def test_about(client):
    page = client.get("/about/").text
    assert "<title>About - Town Library</title>" in page
    assert 'Town Library is open daily. <a href="/suggest/">' in page


def test_menu_of_a_stranger(client):
    page = client.get("/about/").text
    assert '<a href="/login/">Log in' in page
    assert "Add a book" not in page


def test_menu_of_a_librarian(client, log_in):
    log_in("add_book")
    page = client.get("/about/").text
    assert "Hello, rita" in page
    assert '<a href="/books/new/">' in page


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("", "Page 1 of 2"),
        ("", ">Title or author:<"),
        ("page=2", '<a href="/books/winter/">Winter</a> 1 copy in'),
        ("genre=verse", "2 copies in"),
        ("text=lost", "Nothing found"),
        ("text=w", "Nothing found"),
    ],
)
def test_catalogue(client, shelf, query, text):
    assert text in client.get(f"/books/?{query}").text


@pytest.mark.parametrize(
    "text", ["<title>Low Tide", "Novel by", ">Ada Marsh<", "not rated", '/borrow/">Borrow']
)
def test_book(client, book, text):
    assert text in client.get("/books/low-tide/").text


def test_lent_book_cannot_be_borrowed(client, lend):
    lend()
    assert "Borrow" not in client.get("/books/low-tide/").text


def test_withdrawn_book_has_no_page(client, shelf):
    assert client.get("/books/lost/").status_code == 404


def test_author(client, author, lend):
    lend()
    page = client.get(f"/authors/{author.pk}/").text
    assert "<title>Ada Marsh" in page
    assert "Low Tide</a> All out" in page


def test_adding_a_book(client, author, log_in):
    log_in("add_book")
    data = {"title": "Odes", "author": author.pk, "genre": "verse", "copies": 2}
    assert client.post("/books/new/", data).url == "/books/odes/"


def test_editing_a_book(client, book, log_in):
    log_in("change_book")
    client.post(
        "/books/low-tide/edit/", {"title": "Ebb", "author": book.author_id, "genre": "novel", "copies": 3}
    )
    assert Book.objects.values_list("title", "copies").get() == ("Ebb", 3)


def test_reviewing(client, book, log_in):
    log_in()
    page = client.post("/books/low-tide/review/", {"stars": 3, "text": "Fair"}, follow=True).text
    assert "Rating: ***<" in page
    assert "<q>Fair</q>" in page


def test_bad_review(client, book, log_in):
    log_in()
    page = client.post("/books/low-tide/review/", {"stars": 1}).text
    assert "Please correct the form." in page
    assert "Say what was wrong." in page


def test_suggesting(client, mailoutbox):
    assert client.post("/suggest/", {"email": "rita@example.com", "title": "Odes"}).url == "/books/"
    assert [mail.subject for mail in mailoutbox] == ["Odes"]


def test_stock(client, shelf):
    assert client.get("/stock.json").json() == {"autumn": 1, "odes": 2, "summer": 1, "winter": 1}


def test_money():
    assert money(120) == "$1.20"


def test_stars():
    assert stars(3.6) == "****"
