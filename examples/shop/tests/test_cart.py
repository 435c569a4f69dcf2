from shop import cart


def test_total():
    assert cart.total([1, 3]) == 4


def test_discount():
    assert cart.discounted(200, 10) == 180


def test_label():
    assert cart.label(3) == "$3.00"


def test_label_rounds():
    assert cart.label(2.999) == "$3.00"
