"""What is known of the standard library and a few packages. Whatever is not listed here may do anything."""

import pkgutil
import sys

from git_tbase.core.debug import suppress_and_log


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Calling one of these only computes a value, and so does calling a method of that value.
_COMPUTING = _words(
    """array ast base64 binascii calendar.monthrange cmath collections copy datetime decimal.Decimal difflib
    fnmatch fractions hashlib hmac html importlib.metadata.version ipaddress itertools json math operator
    os.environ.get os.getenv os.path platform re shlex statistics string struct textwrap unicodedata
    urllib.parse uuid zlib zoneinfo dateutil markupsafe packaging pytz"""
)
# Calling one of these changes nothing, though a method of what it returns might.
_CONSTRUCTING = _words(
    """abc argparse.Namespace builtins contextlib contextvars.ContextVar dataclasses enum functools io
    logging.getLogger pathlib threading types typing unittest weakref
    attr attrs hypothesis mock pydantic pytest pytest_asyncio typing_extensions
    django.core.validators django.forms django.test.RequestFactory django.test.modify_settings
    django.test.override_settings django.test.tag django.test.utils.override_settings django.urls.path
    django.urls.re_path django.utils.functional django.utils.translation.gettext_lazy"""
)
_EXCEPTIONS = _words(
    """builtins.setattr builtins.delattr builtins.exec builtins.eval builtins.next builtins.globals
    builtins.locals builtins.vars builtins.__import__ builtins.open builtins.exit builtins.quit builtins.input
    pytest.skip pytest.importorskip pytest.register_assert_rewrite pytest.exit"""
)

CALLS_ITS_ARGUMENTS = _words(
    """builtins.map builtins.filter builtins.sorted builtins.min builtins.max
    functools.reduce itertools.starmap"""
)
CONTAINERS = _words(
    """builtins.dict builtins.list builtins.set collections.Counter collections.OrderedDict
    collections.defaultdict collections.deque"""
)
"""Each call makes a new container."""
STORING_METHODS = _words("add append appendleft extend insert update")
CHANGING_METHODS = STORING_METHODS | _words("clear discard pop popitem remove reverse setdefault sort")
"""The methods that change a container."""
READING_METHODS = _words(
    """get keys values items getter setter deleter digest hexdigest
    resolve absolute joinpath with_name with_suffix read_text read_bytes"""
).union(dir(str), dir(bytes), dir(frozenset), dir(tuple)) - set(dir(object))
"""Methods that are taken to change nothing, whatever they are called on."""

RECORD_DECORATORS = _words(
    """dataclasses.dataclass attr.s attr.attrs attr.define attr.frozen attr.mutable
    attrs.define attrs.frozen attrs.mutable"""
)
"""They build on a class's fields, and leave its other members alone."""
BLIND_DECORATORS = _words("functools.total_ordering typing.final typing_extensions.final")
"""They look at none of a class's members but its special methods."""

_PLAIN_BASES = CONTAINERS | _words("abc.ABC builtins collections.abc typing typing_extensions.Generic")
_BASES_WITH_FIELDS = _words("builtins.type typing.NamedTuple typing.Protocol typing.TypedDict")


def is_harmless(name: str) -> bool:
    """Return whether calling the library's `name` changes nothing that exists already."""
    return only_computes(name) or (name not in _EXCEPTIONS and _is_under(name, _CONSTRUCTING))


def registers_nothing(base: str) -> bool:
    """Return whether making a class with this base or metaclass is sure to change nothing that exists."""
    return base.partition(".")[0] in sys.stdlib_module_names or base.startswith("typing_extensions.")


def only_computes(name: str) -> bool:
    """Return whether `name` is harmless, and so are the methods of what it returns."""
    return _is_under(name, _COMPUTING)


def is_plain_base(name: str) -> bool:
    """Return whether this base class looks only at those members of a subclass that it has itself."""
    return name not in _BASES_WITH_FIELDS and _is_under(name, _PLAIN_BASES)


def has_member(base: str, member: str) -> bool:
    """Return whether a plain base has `member`. In doubt, it has."""
    if base.endswith(".Generic"):  # tbase's own Python may lack typing_extensions.
        return False
    with suppress_and_log(ImportError, AttributeError, ValueError):
        return hasattr(pkgutil.resolve_name(base), member)
    return True


def _is_under(name: str, prefixes: frozenset[str]) -> bool:
    while name and name not in prefixes:
        name = name.rpartition(".")[0]
    return bool(name)
