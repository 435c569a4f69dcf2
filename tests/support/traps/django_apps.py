"""Traps for Django's runner. Each is an installed app, and its `urls.py` is served under its own name."""

from support.traps.notation import named_cases

TRAPS = named_cases(
    model_method="""
        budget: 1
        # models.py
        from django.db import models
        class Book(models.Model):
            def price(self): return <<1|2>>
        # tests.py
        from django.test import TestCase
        from PKG.models import Book
        class It(TestCase):
            def test_broken(self): assert Book.objects.create().price() == 1
            def test_other(self): Book.objects.create()
    """,
    class_test_data="""
        budget: 2
        # models.py
        from django.db import models
        class Book(models.Model):
            pages = models.IntegerField()
        def make(): return Book.objects.create(pages=<<1|2>>)
        # tests.py
        from django.test import TestCase
        from PKG import models
        class It(TestCase):
            @classmethod
            def setUpTestData(cls): models.make()
            def test_a(self): pass
            def test_broken(self): assert models.Book.objects.get().pages == 1
        class Other(TestCase):
            def test_other(self): pass
    """,
    view="""
        budget: 1
        # urls.py
        from django.http import HttpResponse
        from django.urls import path
        def page(request): return HttpResponse(<<"a"|"b">>)
        def other(request): return HttpResponse("a")
        urlpatterns = [path("page", page), path("other", other)]
        # tests.py
        from django.test import TestCase
        class It(TestCase):
            def test_broken(self): assert self.client.get("/PKG/page").content == b"a"
            def test_other(self): assert self.client.get("/PKG/other").content == b"a"
    """,
    cached_template="""
        budget: 2
        # templates/PKG/page.html
        {% include "PKG/part.html" %}
        # templates/PKG/part.html
        <<a|b>>
        # tests.py
        from django.template.loader import render_to_string
        from django.test import TestCase
        class It(TestCase):
            def test_a(self): render_to_string("PKG/page.html")
            def test_broken(self): assert render_to_string("PKG/page.html").strip() == "a"
            def test_other(self): pass
    """,
    template_filter="""
        budget: 1
        # templatetags/__init__.py
        "Tags."
        # templatetags/PKG.py
        from django import template
        register = template.Library()
        @register.filter
        def shout(text): return text<<.upper()|>>
        # tests.py
        from django.template import Context, Template
        from django.test import SimpleTestCase
        class It(SimpleTestCase):
            def test_broken(self): assert Template("{% load PKG %}{{ 'a'|shout }}").render(Context()) == "A"
            def test_other(self): pass
    """,
    signal_receiver="""
        budget: 1
        # models.py
        from django.db import models
        from django.dispatch import receiver
        class Book(models.Model):
            pages = models.IntegerField(default=0)
        @receiver(models.signals.pre_save, sender=Book)
        def count(instance, **named): instance.pages = <<1|2>>
        # tests.py
        from django.test import TestCase
        from PKG.models import Book
        class It(TestCase):
            def test_broken(self): assert Book.objects.create().pages == 1
            def test_other(self): assert not Book.objects.all()
    """,
    management_command="""
        budget: 1
        # management/commands/PKG.py
        from django.core.management import BaseCommand
        class Command(BaseCommand):
            requires_system_checks = []
            def handle(self, **options): <<pass|raise OSError>>
        # tests.py
        from django.core.management import call_command
        from django.test import SimpleTestCase
        class It(SimpleTestCase):
            def test_broken(self): call_command("PKG")
            def test_other(self): pass
    """,
    form_validation="""
        budget: 1
        # forms.py
        from django import forms
        class Order(forms.Form):
            count = forms.IntegerField()
            def clean_count(self): return self.cleaned_data["count"]<<| + 1>>
        # tests.py
        from django.test import SimpleTestCase
        from PKG.forms import Order
        class It(SimpleTestCase):
            def test_broken(self):
                order = Order({"count": 1})
                assert order.is_valid() and order.cleaned_data == {"count": 1}
            def test_other(self): assert not Order().is_bound
    """,
    work_before_unittest_starts_the_test="""
        budget: 1
        # lib.py
        def token(): return <<"a"|"b">>
        # tests.py
        from django.test import Client, SimpleTestCase
        from PKG import lib
        class Signed(Client):
            def __init__(self):
                super().__init__()
                self.token = lib.token()
        class It(SimpleTestCase):
            client_class = Signed
            def test_broken(self): assert self.client.token == "a"
        class Other(SimpleTestCase):
            def test_other(self): pass
    """,
    tag_removed="""
        budget: 0
        # tests.py
        from django.test import SimpleTestCase, tag
        class It(SimpleTestCase):
            <<@tag("slow")|>>
            def test_broken(self): assert 0
            def test_other(self): pass
    """,
    fixture_file="""
        budget: 2
        # models.py
        from django.db import models
        class Book(models.Model):
            pages = models.IntegerField()
        # fixtures/PKG.json
        [{"model": "PKG.book", "fields": {"pages": <<1|2>>}}]
        # tests.py
        from django.test import TestCase
        from PKG.models import Book
        class It(TestCase):
            fixtures = ["PKG"]
            def test_a(self): pass
            def test_broken(self): assert Book.objects.get().pages == 1
    """,
    model_field="""
        # models.py
        from django.db import models
        class Book(models.Model):
            title = models.TextField(null=<<True|False>>)
        # tests.py
        from django.apps import apps
        from django.test import TestCase
        class It(TestCase):
            def test_broken(self): apps.get_model("PKG.Book").objects.create(title=None)
    """,
    route="""
        # urls.py
        from django.http import HttpResponse
        from django.urls import path
        urlpatterns = [path(<<"page"|"moved">>, lambda request: HttpResponse())]
        # tests.py
        from django.test import SimpleTestCase
        class It(SimpleTestCase):
            def test_broken(self): assert self.client.get("/PKG/page").status_code == 200
    """,
    new_migration="""
        # migrations/__init__.py
        "Migrations."
        # migrations/0001_marker.py
        <<|from django.db import migrations
        class Migration(migrations.Migration):
            operations = [migrations.RunSQL("CREATE TABLE PKG (id int)")]>>
        # tests.py
        from django.db import connection
        from django.test import TestCase
        class It(TestCase):
            def test_broken(self): assert "PKG" not in connection.introspection.table_names()
    """,
    data_migration="""
        # lib.py
        def table(): return "PKG_<<old|new>>"
        # migrations/__init__.py
        "Migrations."
        # migrations/0001_marker.py
        from django.db import migrations
        from PKG import lib
        def forwards(apps, editor): editor.execute(f"CREATE TABLE {lib.table()} (id int)")
        class Migration(migrations.Migration):
            operations = [migrations.RunPython(forwards)]
        # tests.py
        from django.db import connection
        from django.test import TestCase
        class It(TestCase):
            def test_broken(self): assert "PKG_old" in connection.introspection.table_names()
    """,
)
