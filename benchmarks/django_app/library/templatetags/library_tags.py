from django import template

register = template.Library()


@register.filter
def money(cents):
    return f"${cents / 100:.2f}"


@register.filter
def stars(count):
    if count is None:
        return "not rated"
    return "*" * round(count)


@register.inclusion_tag("library/badge.html")
def badge(book):
    return {"left": book.on_shelf}
