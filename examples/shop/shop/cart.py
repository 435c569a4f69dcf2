def total(prices):
    return sum(prices)


def discounted(price, percent):
    return price - percent


def label(price):
    return f"${price:.2f}"
