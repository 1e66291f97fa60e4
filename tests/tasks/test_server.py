"""One reply is a whole server, and each of its tools gets a result."""

import pytest
from support.cloakroom import ONE_FILE, SERVER, runner, write_cloakroom

from mcpflow import Evaluator, NotApplicableError

TOOLS = ["leave", "collect", "count", "fee", "note", "recall"]


@pytest.fixture(scope="module")
def evaluator(cloakroom):
    with Evaluator(cloakroom, tasks="server_generation") as evaluator:
        yield evaluator


def failing(result):
    assert [part.name for part in result.parts] == TOOLS
    assert result.status == ("passed" if all(part.passed for part in result.parts) else "failed")
    return {part.name: part.kind for part in result.parts if not part.passed}


def test_the_prompt_has_the_listing_the_constants_and_the_data_and_no_function(evaluator):
    prompt = evaluator.dry_run().prompts[0].text
    for shown in ("RATE = 3  # coins an hour", "data/rack.json", "_rack: Gives the coats", '"tip": {"default": 0'):
        assert shown in prompt
    for hidden in ("def leave", "def _rack", "uuid4", "setdefault", "json.loads"):
        assert hidden not in prompt


def test_a_server_in_its_own_words_and_with_its_own_state_passes(evaluator):
    code = ONE_FILE.replace("Nothing hangs under {ticket} today.", "Unknown ticket {ticket}").replace("notes", "memory")
    result = evaluator.validate("server", f"```python\n{code}```\nStart it:\n```sh\npython server.py\n```")
    assert failing(result) == {}
    assert list(result.stages) == ["syntax", "registration", "individual", "behavior", "workflow"]


def test_an_empty_server_fails_and_the_original_passes(evaluator):
    empty = evaluator.validate("server", "from fastmcp import FastMCP\nFastMCP('s').run()")
    assert failing(empty) == dict.fromkeys(TOOLS, "signature")
    assert evaluator.validate("server", empty.original).passed


def test_the_originals_modules_cannot_be_imported(evaluator):
    assert failing(evaluator.validate("server", SERVER)) == dict.fromkeys(TOOLS, "import")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("RATE + tip", "RATE - tip", {"fee": "wrong value"}),
        ("fee, note", "note", {"fee": "signature"}),
    ],
)
def test_a_wrong_tool_fails_the_server_and_no_other_tool(evaluator, old, new, expected):
    result = evaluator.validate("server", ONE_FILE.replace(old, new))
    assert failing(result) == expected
    assert not result.underspecified


def test_a_wrong_state_fails_though_the_tool_answers_rightly(evaluator):
    result = evaluator.validate("server", ONE_FILE.replace("notes[topic] = text", "notes.setdefault(topic, text)"))
    assert {} != failing(result).keys() <= {"note", "recall"}
    assert result.status == "failed"


@pytest.mark.parametrize(
    ("statement", "kind", "workflow"),
    [("__import__('os')._exit(3)", "crash", "failed"), ("__import__('time').sleep(99)", "timeout", "skipped")],
)
def test_a_reader_that_gives_no_answer_fails_no_tool_that_can_do_without_it(evaluator, statement, kind, workflow):
    result = evaluator.validate("server", ONE_FILE.replace("return len(_rack())", statement))
    assert (failing(result), result.stages["workflow"].status) == ({"count": kind}, workflow)


def test_a_reader_does_not_pass_on_less_evidence_when_its_writer_gives_no_answer(evaluator):
    code = ONE_FILE.replace("notes[topic] = text", "__import__('os')._exit(3)").replace('notes.get(topic, "")', '""')
    assert failing(evaluator.validate("server", code)).keys() == {"note", "recall"}


def test_a_runner_that_imports_the_tools_cannot_be_used(tmp_path, warm):
    root = write_cloakroom(tmp_path / "p")
    (root / "run_workflow.py").write_text("from mcp_server.tools.desk import RATE\n" + runner())
    with pytest.raises(NotApplicableError, match=r"its runner needs mcp_server/tools/desk\.py"):
        Evaluator(root, tasks="server_generation").dry_run()
