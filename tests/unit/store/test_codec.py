from dataclasses import fields

from git_tbase.core.model import Failure, Group, Header, Kind, Outcome, Record, Result
from git_tbase.store import codec
from support.records import generated

GROUPS = codec.SECTIONS["groups"]
GROUP = Group(
    (
        Result("f::t", "f", Outcome.PASSED, 0.5),
        Result("load", "f", Outcome.FAILED, failure=Failure("message", "signature", line=0), kind=Kind.FILE),
    )
)
ENCODED = {
    "id": ["f::t", "load"],
    "outcome": "pf",
    "duration": [0.5, 0.0],
    "failure": [[1, {"message": "message", "signature": "signature", "line": 0}]],
    "kind": [[1, "file"]],
}


def test_every_field_of_the_model_is_stored():
    assert set(Failure._fields) == set(codec.FAILURE_FIELDS)
    assert set(Result._fields) == {
        "id",
        "file",
        "outcome",
        "duration",
        "trace",
        "covered",
        *codec.RESULT_FIELDS,
    }
    assert set(Group._fields) == {"results", "collection"}
    assert {field.name for field in fields(Header)} == {"id", "created", *codec.HEADER_FIELDS}
    assert {field.name for field in fields(Record)} == {"header", *codec.SECTIONS}


def test_fields_go_by_name_and_defaults_are_left_out():
    assert GROUPS.encode(GROUP) == ENCODED
    assert GROUPS.decode("f", ENCODED) == GROUP


def test_the_fields_of_a_later_tbase_are_ignored():
    header = generated().header
    ((place, failure),) = ENCODED["failure"]

    assert GROUPS.decode("f", ENCODED | {"later": 1, "failure": [[place, failure | {"later": 1}]]}) == GROUP
    assert codec.decode_header(codec.encode_header(header) | {"later": 1}) == header
