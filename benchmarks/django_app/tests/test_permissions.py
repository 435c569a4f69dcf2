import pytest

GUARDED = [
    ("/books/new/", "add_book"),
    ("/books/low-tide/edit/", "change_book"),
    ("/loans/overdue/", "chase_loan"),
]


@pytest.mark.parametrize(
    "url", ["/books/new/", "/books/low-tide/edit/", "/books/low-tide/review/", "/loans/"]
)
def test_stranger_must_log_in(client, book, url):
    assert client.get(url).url == f"/login/?next={url}"


@pytest.mark.parametrize("url", [url for url, _ in GUARDED])
def test_reader_is_refused(client, book, log_in, url):
    log_in()
    assert client.get(url).status_code == 403


@pytest.mark.parametrize(("url", "permission"), GUARDED)
def test_librarian_is_let_in(client, book, log_in, url, permission):
    log_in(permission)
    assert client.get(url).status_code == 200


def test_stranger_cannot_borrow(client, book):
    assert client.post("/books/low-tide/borrow/").url.startswith("/login/")


def test_reader_cannot_take_back(client, lend, log_in):
    log_in()
    assert client.post(f"/loans/{lend().pk}/return/").status_code == 403


@pytest.mark.parametrize(
    ("method", "url"),
    [("get", "/books/low-tide/borrow/"), ("get", "/loans/1/return/"), ("post", "/stock.json")],
)
def test_wrong_method(client, book, method, url):
    assert getattr(client, method)(url).status_code == 405


def test_logging_in(client, reader):
    assert client.post("/login/", {"username": "rita", "password": "secret"}).url == "/loans/"


def test_stocktaking_stops_only_changes(client, settings):
    settings.STOCKTAKING = True
    assert (client.get("/suggest/").status_code, client.post("/suggest/").status_code) == (200, 503)
