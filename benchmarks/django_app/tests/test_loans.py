import pytest


def test_borrowing(client, book, log_in):
    log_in()
    assert "<li>Low Tide</li>" in client.post("/books/low-tide/borrow/", follow=True).text


def test_last_copy_is_out(client, lend, log_in):
    log_in()
    lend()
    assert client.post("/books/low-tide/borrow/").text == "No copy is in"


def test_two_loans_at_most(client, shelf, log_in):
    log_in()
    answers = [client.post(f"/books/{slug}/borrow/").status_code for slug in ("odes", "autumn", "winter")]
    assert answers == [302, 302, 409]


def test_no_loans(client, log_in):
    log_in()
    assert "No loans" in client.get("/loans/").text


def test_fine_is_shown(client, lend, log_in):
    log_in()
    lend(3)
    assert "Low Tide: you owe $0.60" in client.get("/loans/").text


@pytest.mark.parametrize(
    ("days", "text"), [(0, "Nobody is late"), (1, "rita is 1 day late"), (4, "rita is 4 days late")]
)
def test_overdue(client, lend, log_in, days, text):
    log_in("chase_loan")
    lend(days)
    assert text in client.get("/loans/overdue/").text


def test_taking_back(client, book, lend, log_in):
    log_in("change_loan")
    assert client.post(f"/loans/{lend().pk}/return/").url == "/loans/overdue/"
    assert book.on_shelf == 1
