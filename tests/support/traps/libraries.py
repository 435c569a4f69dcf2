"""What a library takes from the project during one test, and has ready for the next."""

from support.traps.notation import named
from support.traps.shared_work import SOURCE, USE, twice

PACKAGES = ("cachetools", "django", "factory-boy", "fastapi", "flask", "jinja2", "sqlalchemy")
DJANGO = """
    # __init__.py
    import django
    from django.conf import settings
    if not settings.configured:
        settings.configure(ALLOWED_HOSTS=["*"])
        django.setup()
"""
PAGES = """
    # templates/base.html
    {% block body %}{% endblock %}{% include "part.html" %}
    # templates/part.html
    <<1|2>>
    # templates/page.html
    {% extends "base.html" %}
    # templates/other.html
    Other
    # test_it.py
    from PKG.lib import render
    def test_first(): assert render("base.html")
    def test_broken(): assert int(render("page.html")) == 1
    def test_unrelated(): assert render("other.html")
"""
ROUTES = f"""{DJANGO}
    # test_it.py
    from django.test import Client, override_settings
    def get(path):
        with override_settings(ROOT_URLCONF="PKG.urls"): return Client().get(path)
    def test_first(): assert get("/a/").status_code == 200
    def test_broken(): assert get("/b/").content == b"1"
    def test_later(): assert get("/a/").status_code == 200
"""

TRAPS = named(
    cache_of_a_library=f"""
    budget: 3
    # lib.py
    import cachetools
    from .source import compute
    @cachetools.cached(cachetools.LRUCache(8))
    def value(): return compute()
    {twice()}""",
    mapping_of_a_library=f"""
    budget: 2
    # lib.py
    import cachetools
    from .source import compute
    KEPT = cachetools.TTLCache(8, 3600)
    def value():
        if "n" not in KEPT: KEPT["n"] = compute()
        return KEPT["n"]
    {USE}""",
    callback_that_was_called_directly_first=f"""
    budget: 2{SOURCE}
    # test_it.py
    import cachetools
    from PKG.source import compute
    value = cachetools.cached(dict())(compute)
    def test_first(): assert compute() == value()
    def test_broken(): assert value() == 1
    """,
    django_route=f"""
    budget: 3
    # urls.py
    from django.http import HttpResponse
    from django.urls import path
    def view(request): return HttpResponse("1")
    urlpatterns = [path("a/", view), path("<<b|c>>/", view)]
    {ROUTES}""",
    django_view_attribute=f"""
    budget: 3
    # urls.py
    from django.http import HttpResponse
    from django.urls import path
    from django.views import View
    class Page(View):
        http_method_names = [<<"get"|"post">>]
        def get(self, request): return HttpResponse("1")
    urlpatterns = [path("a/", lambda request: HttpResponse()), path("b/", Page.as_view())]
    {ROUTES}""",
    django_view_body=f"""
    budget: 1
    # urls.py
    from django.http import HttpResponse
    from django.urls import path
    def a(request): return HttpResponse()
    def b(request): return HttpResponse("<<1|2>>")
    urlpatterns = [path("a/", a), path("b/", b)]
    {ROUTES}""",
    django_included_template=f"""
    budget: 2{DJANGO}
    # lib.py
    from django.template import Engine
    ENGINE = Engine(dirs=["PKG/templates"])
    def render(name): return ENGINE.render_to_string(name)
    {PAGES}""",
    django_tag_that_is_compiled_once=f"""
    budget: 3{DJANGO}
    # tags.py
    from django import template
    from .source import compute
    register = template.Library()
    @register.tag
    def n(parser, token): return template.base.TextNode(str(compute()))
    # templates/page.html
    {{% n %}}
    # lib.py
    from django.template import Engine
    ENGINE = Engine(dirs=["PKG/templates"], builtins=["PKG.tags"])
    def value(): return int(ENGINE.render_to_string("page.html"))
    {twice()}""",
    django_tag_that_is_used_many_times=f"""
    budget: 1{DJANGO}{SOURCE}
    # tags.py
    from django import template
    register = template.Library()
    class Box(template.Node):
        def __init__(self, nodes): self.nodes = nodes
        def render(self, context): return self.nodes
    @register.tag
    def box(parser, token): return Box("x")
    # templates/page.html
    {"{% box %}" * 12}
    # test_it.py
    from django.template import Engine
    from PKG.source import compute
    ENGINE = Engine(dirs=["PKG/templates"], builtins=["PKG.tags"])
    def test_broken(): assert ENGINE.render_to_string("page.html") and compute() == 1
    def test_later(): assert ENGINE.render_to_string("page.html")
    """,
    django_form_field=f"""
    budget: 2{DJANGO}
    # lib.py
    from django import forms
    class Order(forms.Form):
        n = forms.IntegerField(min_value=<<1|2>>)
    def value(): return int(Order(dict(n=1)).is_valid())
    # test_it.py
    from PKG import lib
    def test_first(): assert lib.value() in (0, 1)
    def test_broken(): assert lib.value() == 1
    """,
    django_inherited_field_that_is_dropped=f"""
    budget: 1{DJANGO}
    # lib.py
    from django import forms
    class Full(forms.Form):
        isbn_code = forms.CharField()
    class Short(Full):
        <<pass|isbn_code = None>>
    # test_it.py
    from PKG import lib
    def test_other(): assert lib.Full.base_fields
    def test_broken(): assert lib.Short.base_fields
    """,
    field_of_a_librarys_form_that_is_dropped=f"""
    budget: 1{DJANGO}
    # lib.py
    from django.contrib.admin.helpers import ActionForm
    class Short(ActionForm):
        <<pass|select_across = None>>
    # test_it.py
    from PKG import lib
    def test_broken(): assert len(lib.Short.base_fields) == 2
    """,
    django_lazy_object=f"""
    budget: 3{DJANGO}
    # lib.py
    from django.utils.functional import SimpleLazyObject
    from .source import compute
    # In a list, where the search for doctests does not wake it.
    LAZY = [SimpleLazyObject(lambda: [compute()])]
    def value(): return LAZY[0][0]
    {twice()}""",
    django_cached_property=f"""
    budget: 2{DJANGO}
    # lib.py
    from django.utils.functional import cached_property
    from .source import compute
    class Lazy:
        @cached_property
        def n(self): return compute()
    LAZY = Lazy()
    def value(): return LAZY.n
    {USE}""",
    django_cache=f"""
    budget: 2{DJANGO}
    # lib.py
    from django.core.cache import cache
    from .source import compute
    def value():
        if cache.get("PKG") is None: cache.set("PKG", compute())
        return cache.get("PKG")
    {USE}""",
    jinja_included_template=f"""
    budget: 2
    # lib.py
    from jinja2 import Environment, FileSystemLoader
    ENVIRONMENT = Environment(loader=FileSystemLoader("PKG/templates"), auto_reload=False)
    def render(name): return ENVIRONMENT.get_template(name).render()
    {PAGES}""",
    jinja_imported_template=f"""
    budget: 3
    # templates/page.html
    {{% import "shared.html" as shared %}}{{{{ shared.n }}}}
    # templates/shared.html
    {{% set n = compute() %}}
    # lib.py
    from jinja2 import Environment, PackageLoader
    from .source import compute
    ENVIRONMENT = Environment(loader=PackageLoader("PKG"))
    ENVIRONMENT.globals["compute"] = compute
    def value(): return int(ENVIRONMENT.get_template("page.html").render())
    {twice()}""",
    jinja_asynchronous_template=f"""
    budget: 2
    # lib.py
    from jinja2 import Environment, FileSystemLoader
    ENVIRONMENT = Environment(loader=FileSystemLoader("PKG/templates"), enable_async=True)
    def render(name): return ENVIRONMENT.get_template(name).render()
    {PAGES}""",
    jinja_asynchronous_import=f"""
    budget: 3
    # templates/page.html
    {{% import "shared.html" as shared %}}{{{{ shared.n }}}}
    # templates/shared.html
    {{% set n = compute() %}}
    # lib.py
    from jinja2 import Environment, PackageLoader
    from .source import compute
    ENVIRONMENT = Environment(loader=PackageLoader("PKG"), enable_async=True)
    ENVIRONMENT.globals["compute"] = compute
    def value(): return int(ENVIRONMENT.get_template("page.html").render())
    {twice()}""",
    flask_template=f"""
    budget: 2
    # lib.py
    from flask import Flask, render_template
    app = Flask("PKG")
    @app.get("/<name>")
    def page(name): return render_template(name)
    def render(name): return app.test_client().get("/" + name).text
    {PAGES}""",
    flask_route="""
    budget: 3
    # lib.py
    from flask import Flask
    app = Flask("PKG")
    @app.get("/<<a|b>>")
    def page(): return "1"
    # test_it.py
    from PKG.lib import app
    def test_first(): assert app.test_client().get("/none").status_code == 404
    def test_broken(): assert app.test_client().get("/a").text == "1"
    """,
    sqlalchemy_statement_that_is_compiled_once=f"""
    budget: 3
    # lib.py
    from sqlalchemy import create_engine, select
    from sqlalchemy.ext.compiler import compiles
    from sqlalchemy.sql.expression import FunctionElement
    from .source import compute
    class Number(FunctionElement):
        inherit_cache = True
    @compiles(Number)
    def as_sql(element, compiler, **options): return str(compute())
    ENGINE = create_engine("sqlite://")
    def value():
        with ENGINE.connect() as connection: return connection.scalar(select(Number()))
    {twice()}""",
    sqlalchemy_relationship_that_is_resolved_once=f"""
    budget: 3
    # lib.py
    from sqlalchemy import Column, ForeignKey, Integer
    from sqlalchemy.orm import declarative_base, relationship
    from .source import compute
    Base = declarative_base()
    def order(): return [Item.id] * compute()
    class Cart(Base):
        __tablename__ = "cart"
        id = Column(Integer, primary_key=True)
        items = relationship("Item", order_by=order)
    class Item(Base):
        __tablename__ = "item"
        id = Column(ForeignKey("cart.id"), primary_key=True)
    def value(): return len(Cart.items.property.order_by) if Cart() else 0
    {twice()}""",
    sqlalchemy_connection_that_is_set_up_once=f"""
    budget: 2
    # lib.py
    from sqlalchemy import create_engine, event, text
    from .source import compute
    ENGINE = create_engine("sqlite://")
    @event.listens_for(ENGINE, "connect")
    def set_up(connection, record): connection.execute("PRAGMA user_version = %d" % compute())
    def value():
        with ENGINE.connect() as connection: return connection.scalar(text("PRAGMA user_version"))
    {twice()}""",
    sqlalchemy_listener_that_runs_each_time="""
    budget: 2
    # lib.py
    from sqlalchemy import create_engine, event, text
    ENGINE = create_engine("sqlite://")
    @event.listens_for(ENGINE, "engine_connect")
    def note(connection): connection.info["n"] = <<1|2>>
    def value():
        with ENGINE.connect() as connection: return connection.info["n"]
    # test_it.py
    from PKG import lib
    def test_first(): assert lib.value()
    def test_broken(): assert lib.value() == 1
    def test_unrelated(): assert lib.__name__
    """,
    sqlalchemy_default_that_each_commit_asks_for="""
    budget: 1
    # lib.py
    from sqlalchemy import Column, Integer, create_engine
    from sqlalchemy.orm import Session, declarative_base
    Base = declarative_base()
    def zero(): return 0
    class Row(Base):
        __tablename__ = "row"
        id = Column(Integer, primary_key=True)
        count = Column(Integer, default=zero)
    def save():
        Base.metadata.create_all(engine := create_engine("sqlite://"))
        with Session(engine) as session:
            session.add(Row())
            session.commit()
    def value(): return <<1|2>>
    # test_it.py
    from PKG import lib
    def test_first(): lib.save(); lib.save()
    def test_broken(): lib.save(); assert lib.value() == 1
    def test_later(): lib.save()
    """,
    fastapi_dependency_that_each_request_solves="""
    budget: 1
    # lib.py
    import asyncio
    from fastapi import Depends, FastAPI
    app = FastAPI()
    async def user(): return "me"
    @app.get("/")
    async def page(name=Depends(user)): return name
    async def drop(message): pass
    def visit():
        scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": []}
        asyncio.run(app(scope, None, drop))
    def value(): return <<1|2>>
    # test_it.py
    from PKG import lib
    def test_first(): lib.visit(); lib.visit()
    def test_broken(): lib.visit(); assert lib.value() == 1
    def test_later(): lib.visit()
    """,
    entry_point="""
    budget: 2
    # plugin.py
    def <<compute|make>>(): return 1
    # test_it.py
    from importlib.metadata import EntryPoint
    def load(): return EntryPoint("a", "PKG.plugin:" + "COMPUTE".lower(), "plugins").load()
    def test_first(): assert load()
    def test_broken(): assert load()() == 1
    def test_unrelated(): pass
    """,
    pydantic_field_that_is_filled_from_an_attribute="""
    budget: 1
    # lib.py
    class Item:
        <<pass|@property
        def badge_text(self): return "2">>
    # schema.py
    from pydantic import BaseModel
    class Out(BaseModel, from_attributes=True):
        badge_text: str = "1"
    def dump(item): return Out.model_validate(item).model_dump_json()
    # test_it.py
    from PKG import lib, schema
    def test_broken(): assert "1" in schema.dump(lib.Item())
    def test_other(): assert schema.dump(schema.Out())
    """,
    fastapi_endpoint_whose_line_number_is_looked_up="""
    budget: 1
    # lib.py
    from fastapi import FastAPI
    app = FastAPI()
    @app.get("/a")
    def a(): return 1
    @app.get("/b")
    def b(): return <<1|2>>
    # test_it.py
    import asyncio
    from PKG.lib import app
    def get(path):
        sent = []
        async def send(message): sent.append(message)
        asyncio.run(app(dict(type="http", method="GET", path=path, query_string=b"", headers=[]), None, send))
        return sent[1]["body"]
    def test_first(): assert get("/a") == b"1"
    def test_broken(): assert get("/b") == b"1"
    """,
    constant_that_a_factory_takes_for_a_declaration="""
    budget: 1
    # lib.py
    import factory
    class Users(factory.DictFactory):
        <<pass|is_locked = True>>
    # test_it.py
    from PKG import lib
    def test_broken(): assert not lib.Users()
    """,
)
