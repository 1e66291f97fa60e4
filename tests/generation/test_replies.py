"""Reading a file of replies."""

import json

import pytest

from mcpflow.errors import ConfigError
from mcpflow.generation.replies import SavedReply, read_replies

ADD = {"dataset": "example", "tool": "add", "reply": "é\u2028\r\n"}


def line(**changes):
    return json.dumps(ADD | changes, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "my replies.jsonl").write_bytes(text.encode(encoding))
        return read_replies(tmp_path / "my replies.jsonl")

    return read


@pytest.mark.portable
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_every_field_is_read(read, encoding, end):
    text = end.join([line(), "  ", "\ufeff" + line(workflow="w", sample=2, model="m")])
    assert read(text, encoding) == (
        SavedReply("example", "add", ADD["reply"], None, None, {}, 1),
        SavedReply("example", "add", ADD["reply"], "w", 2, {"model": "m"}, 3),
    )


def test_a_file_that_pandas_wrote(read):
    replies = read(line(workflow=None, sample=1.0) + "\n" + line(workflow="", sample=None))
    assert [(reply.workflow, reply.sample) for reply in replies] == [(None, 1), (None, None)]


@pytest.mark.parametrize(
    ("second", "explanation"),
    [
        (line()[:-5], "not valid JSON"),
        ('["add"]', "not a JSON object"),
        ('{"dataset": "d", "tool": "t", "completion": ""}', "'reply' is missing .*'completion'"),
        (line(reply=None), "`reply` must be text"),
        (line(tool=""), "`tool` must be a name"),
        (line(dataset=7), "`dataset` must be a name"),
        (line(workflow=[]), "`workflow` must be a name"),
        *[(line(sample=sample), "`sample` must be a whole number") for sample in (-1, 0.5, "1", True)],
        (line(sample=0), "sample 0 of 'add' is on line 1 already"),
        ("[" * 10_000, "nested more than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(read, second, explanation):
    with pytest.raises(ConfigError, match=rf"my replies\.jsonl, line 2: .*{explanation}"):
        read(line(sample=0) + "\n" + second)


@pytest.mark.parametrize(
    ("text", "explanation"),
    [("\n", "holds no replies"), (json.dumps([ADD]), "not JSON Lines"), (json.dumps(ADD, indent=2), "not JSON Lines")],
)
def test_a_file_of_another_kind_is_explained(read, text, explanation):
    with pytest.raises(ConfigError, match=explanation):
        read(text)
