"""Edits outside a function's body in a Django application: what loading did decides what they reach."""

from functools import cache

import pytest

from support import in_process, tools
from support.direct import Direct
from support.django_site import site
from support.project import Project

APP = {
    "library/__init__.py": "",
    "library/models.py": """
        from django.db import models

        class Book(models.Model):
            pages = models.IntegerField(default=1)
            SHELF = "A"
            # member

            def shelf(self):
                return self.SHELF
    """,
    "library/forms.py": """
        from django import forms

        class Loan(forms.Form):
            days = forms.IntegerField()
            # member
    """,
    "library/views.py": """
        from django.shortcuts import render
        from django.views.decorators.http import require_GET

        @require_GET
        def front(request):
            return render(request, "front.html")
    """,
    "library/urls.py": """
        from django.urls import path
        from . import views

        urlpatterns = [path("front", views.front)]
    """,
    "library/templatetags/__init__.py": "",
    "library/templatetags/words.py": """
        from django import template

        register = template.Library()
    """,
    "library/templates/front.html": "{% load words %}{{ 'hi'|upper }}",
    "library/tests.py": """
        from django.conf import settings
        from django.template import Context, Template
        from django.test import SimpleTestCase, TestCase
        from library import forms, models

        class Data(TestCase):
            # member
            def test_first(self): pass
            def test_model(self): assert models.Book.objects.create().pages == 1
            def test_shelf(self): assert models.Book().shelf() == "A"

        class Pages(SimpleTestCase):
            def test_page(self): assert self.client.get("/library/front").content.strip() == b"HI"
            def test_page_again(self): assert self.client.get("/library/front").status_code == 200
            def test_template(self):
                assert Template("{% load words %}{{ 'a'|upper }}").render(Context()) == "A"

        class Rest(SimpleTestCase):
            def test_form(self): assert forms.Loan({"days": 1}).is_valid()
            def test_setting(self): assert getattr(settings, "FINE", 0) == 0
    """,
}
FOR_PYTEST = {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npython_files = tests.py"}
SITES = [("pytest", tools.OWN_PYTHON), ("django", "3.13")]
PAGES = {"test_page", "test_page_again"}
ALL = "all"
RECEIVER = """
from django.db.models.signals import pre_save
from django.dispatch import receiver
@receiver(pre_save)
def spoil(instance, **named): instance.pages = 0
"""
# The file, the text that goes to its end or takes the place of `# member`, and the tests that it reaches.
EDITS = {
    "function beside a model": ("library/models.py", "\ndef title(text): return text", set()),
    "method of a model": ("library/models.py", "def label(self): pass", set()),
    "constant of a model": ("library/models.py", "LOAN_WEEKS = 2", set()),
    "method that overrides the library's": ("library/models.py", "def save_base(self): pass", ALL),
    "method that the library asks for": ("library/forms.py", "def clean_days(self): pass", {"test_form"}),
    "helper of the tests": ("library/tests.py", "def make_book(self): pass", set()),
    "subclass that nothing holds": (
        "library/forms.py",
        "\nclass Renewal(Loan): weeks = forms.Field()",
        set(),
    ),
    # The first importer runs, so that its trace shows what the module uses now.
    "view with no route": ("library/views.py", "\n@require_GET\ndef back(request): pass", {"test_page"}),
    "view that does not import": ("library/views.py", "\n@require_POST\ndef back(request): pass", PAGES),
    "receiver in a module that loads late": ("library/views.py", RECEIVER, ALL),
    "route": ("library/urls.py", "\nurlpatterns.insert(0, path('front', print))", PAGES),
    "filter that hides another": (
        "library/templatetags/words.py",
        "\n@register.filter\ndef upper(text): return text",
        {*PAGES, "test_template"},
    ),
    "setting that nothing reads": ("settings.py", "\nUNREAD = 1", set()),
    "setting that the project reads": ("settings.py", "\nFINE = 1", {"test_setting"}),
    "setting that the library reads": ("settings.py", "\nMIDDLEWARE = ['no.such']", PAGES),
    "setting of the start-up": ("settings.py", "\nTIME_ZONE = 'UTC'", ALL),
    "import beside a star import of nothing": ("library/tests.py", "\nfrom datetime import date", set()),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    def record(runner, python):
        project = Project(tmp_path_factory.mktemp("site"))
        if runner == "pytest":
            project.activate(tools.shared_venv("django", "pytest-django", python=python))
        else:
            project.activate(tools.shared_venv_without_pytest("django", python=python))
        files = site(["library"]) | APP | (FOR_PYTEST if runner == "pytest" else {})
        files["settings.py"] += "    if False: from .local import *"
        project.init(files)
        assert project.baseline().counts["passed"] == 8
        return project

    return cache(record)


def edit(project, name):
    path, text, _ = EDITS[name]
    project.git("reset", "-q", "--hard")
    old = (project.root / path).read_text()
    (project.root / path).write_text(old + text if text.startswith("\n") else old.replace("# member", text))


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize(("runner", "python"), SITES)
def test_an_edit_reaches_the_tests_that_may_notice_it(recorded, runner, python, name):
    project = recorded(runner, python)
    edit(project, name)

    selection = in_process.selection(project)

    names = {id.rpartition("::")[2] for id in selection.tests}
    expected = EDITS[name][2]
    if runner == "django" and expected != ALL:
        # Its checks are the first to import the views, and the first test stands for them.
        names, expected = names - {"test_first"}, set() if name == "view with no route" else expected
    assert (ALL if len(names) == 8 else names) == expected


def test_why_starts_nothing_and_says_that_its_figure_is_an_upper_bound(recorded, monkeypatch):
    project = recorded(*SITES[0])
    edit(project, "view with no route")
    monkeypatch.setattr("git_tbase.core.plan._SECONDS_OF_A_START", -1)

    report = in_process.tbase(project, "why").json

    assert (report["counts"]["run"], report["upper_bound"]) == (8, True)


def test_annotations_count_where_an_import_hook_compiles_the_module(empty):
    hook = """
        import ast, sys
        from importlib.machinery import PathFinder, SourceFileLoader

        class Checking(SourceFileLoader):
            def source_to_code(self, data, path):
                tree = ast.parse(data)
                for function in tree.body:
                    function.body[:0] = ast.parse(f"assert isinstance(n, {function.returns.id})").body
                return compile(tree, path, "exec")

        class Finder:
            def find_spec(name, path, target=None):
                if name == "checked":
                    spec = PathFinder.find_spec(name, path)
                    spec.loader = Checking(name, spec.origin)
                    return spec

        sys.meta_path.insert(0, Finder)
    """
    empty.activate(tools.shared_venv(python="3.13"))
    test = "import checked\ndef test_same(): assert checked.same(1)"
    project = empty.init(
        {"conftest.py": hook, "checked.py": "def same(n) -> int: return n", "test_it.py": test}
    )
    project.baseline()
    project.edit("checked.py", "int", "bytes")

    assert project.delta().verdicts == {"new": ["test_same"]}


def test_setting_that_an_object_keeps_reaches_the_users_of_its_base_classes(empty):
    tests = """
        from django.contrib.staticfiles.storage import staticfiles_storage
        from django.test import SimpleTestCase

        class Files(SimpleTestCase):
            def test_a_first(self): assert staticfiles_storage.url("a")
            def test_b_later(self): assert staticfiles_storage.url("a") == "/static/a"
    """
    files = site(["shop"]) | {"shop/__init__.py": "", "shop/tests.py": tests}
    files["settings.py"] += "    STATIC_URL = '/static/'"
    empty.activate(tools.shared_venv_without_pytest("django"))
    empty.init(files).baseline()
    empty.switch("feature", new=True)
    empty.edit("settings.py", "/static/", "/assets/")

    assert empty.delta().verdicts == {"new": ["test_b_later"]}


def test_the_code_that_the_tracer_compiles_and_keeps_is_left_by_no_test(empty):
    empty.activate(tools.shared_venv_without_pytest("django"))

    report = Direct(empty.init(site(["library"]) | APP), runner="django").run(trace=True)

    own = {entry for result in report.results for entry in result.trace.dependencies()}
    assert "fn:library/views.py:front" in own
    assert "cached:other:a file outside the project" not in own.union(*report.shared.values())
