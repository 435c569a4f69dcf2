from django.core.exceptions import ValidationError

ISBN_WEIGHTS = (1, 3)


def check_digit(digits):
    return -sum(int(digit) * ISBN_WEIGHTS[index % 2] for index, digit in enumerate(digits)) % 10


def validate_isbn(value):
    if len(value) != 13 or not value.isdigit():
        raise ValidationError("An ISBN has 13 digits.", code="shape")
    if int(value[-1]) != check_digit(value[:-1]):
        raise ValidationError("The check digit is wrong.", code="checksum")
