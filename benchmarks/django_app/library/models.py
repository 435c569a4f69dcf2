from datetime import date, timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.urls import reverse
from django.utils.text import slugify

from library.validators import validate_isbn

CENTS_PER_DAY = 20
HIGHEST_FINE = 500


class Author(models.Model):
    name = models.CharField(max_length=30, unique=True)
    born = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        ordering = ("name",)

    def __str__(self):
        if self.born:
            return f"{self.name} (born {self.born})"
        return self.name


class BookQuerySet(models.QuerySet):
    def listed(self):
        return self.filter(withdrawn=False)

    def matching(self, text):
        return self.filter(models.Q(title__icontains=text) | models.Q(author__name__icontains=text))


class Book(models.Model):
    title = models.CharField(max_length=40)
    slug = models.SlugField(unique=True)
    author = models.ForeignKey(Author, on_delete=models.PROTECT, related_name="books")
    isbn = models.CharField("ISBN", max_length=13, blank=True, validators=[validate_isbn])
    genre = models.CharField(max_length=5, choices=[("novel", "Novel"), ("verse", "Poetry")], default="novel")
    copies = models.PositiveIntegerField(default=1)
    withdrawn = models.BooleanField(default=False)

    objects = BookQuerySet.as_manager()

    class Meta:
        ordering = ("title",)

    def get_absolute_url(self):
        return reverse("book", args=[self.slug])

    @property
    def on_shelf(self):
        return self.copies - self.loans.filter(returned=False).count()

    def rating(self):
        return self.reviews.aggregate(mean=models.Avg("stars"))["mean"]


class Review(models.Model):
    book = models.ForeignKey(Book, on_delete=models.CASCADE, related_name="reviews")
    reader = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    stars = models.IntegerField(validators=[MinValueValidator(1), MaxValueValidator(5)])
    text = models.TextField(blank=True)

    class Meta:
        ordering = ("-stars",)
        unique_together = ("book", "reader")


def due_date():
    return date.today() + timedelta(days=settings.LOAN_DAYS)


class Loan(models.Model):
    book = models.ForeignKey(Book, on_delete=models.PROTECT, related_name="loans")
    reader = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.PROTECT, related_name="loans")
    due = models.DateField(default=due_date)
    returned = models.BooleanField(default=False)

    class Meta:
        ordering = ("due",)
        permissions = (("chase_loan", "Can see who is late"),)

    @property
    def days_late(self):
        if self.returned:
            return 0
        return max((date.today() - self.due).days, 0)

    def fine(self):
        return min(self.days_late * CENTS_PER_DAY, HIGHEST_FINE)


@receiver(pre_save, sender=Book)
def fill_slug(instance, **kwargs):
    if not instance.slug:
        instance.slug = slugify(instance.title)
