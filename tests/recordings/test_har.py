"""Reading and writing `recording.har`."""

import json

import pytest
from attrs import asdict
from hypothesis import given
from hypothesis import strategies as st

from mcpflow.errors import DatasetError
from mcpflow.recordings.har import read_har, write_har
from mcpflow.recordings.messages import Exchange, Recording, Request, Response, ToolCall


def recording(body=b"{}"):
    request = Request(method="POST", url="https://api.test/a?b=1", headers={"x-kind": "é"}, body=body)
    exchange = Exchange(request=request, response=Response(status=201, body=body), call=0)
    return Recording(clock=1.8e9, variables={"A": "b"}, calls=(ToolCall("add", {"n": 1}),), exchanges=(exchange,))


@given(st.binary() | st.text().map(str.encode))
def test_any_body_comes_back_whole(tmp_path, body):
    write_har(tmp_path / "recording.har", recording(body))
    assert asdict(read_har(tmp_path / "recording.har")) == asdict(recording(body))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_reads_the_same(tmp_path, encoding):
    write_har(path := tmp_path / "recording.har", recording())
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert asdict(read_har(path)) == asdict(recording())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda log: log.pop("_mcpflow"), "not written by mcpflow"),
        (lambda log: log["_mcpflow"].update(schema_version=99), "Upgrade mcpflow"),
        (lambda log: log["entries"][0].pop("response"), r"entries\[0\] \('response' is missing"),
        (lambda log: log["entries"][0]["_mcpflow"].update(call=5), "no tool call 5"),
        (lambda log: log["entries"][0]["request"].update(url="ftp://a.test/"), "not one of HTTP"),
        (lambda log: log["entries"][0]["response"].update(status="201"), "a str stands where"),
        (lambda log: log["entries"][0]["response"]["content"].update(text="x" * 9 * 2**20), "limit of 8 MiB"),
    ],
)
def test_a_damaged_or_foreign_file_is_named_with_its_cause(tmp_path, damage, message):
    write_har(path := tmp_path / "recording.har", recording())
    document = json.loads(path.read_text())
    damage(document["log"])
    path.write_text(json.dumps(document))
    with pytest.raises(DatasetError, match=rf"recording\.har: .*{message}.*mcpflow record"):
        read_har(path)
