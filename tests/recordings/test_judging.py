"""Tools that use a recording are judged by their requests too, and the service sees none of it."""

import json
import os
from unittest import mock

import pytest
from support.helpdesk import REQUESTS, SERVER, TOKEN, desk_project, record, serving
from support.projects import holding

from mcpflow import Evaluator
from mcpflow.errors import DatasetError

TITLE = "def ticket_title(ticket_id: int) -> str:\n"
IDS = "def open_ids() -> list[int]:\n"
CLOSE = "def close_ticket(ticket_id: int, note: str) -> bool:\n"
PATCH = "client().patch(f'/tickets/{ticket_id}', json={'note': note, 'state': 'closed'})"
SUMMARISE = """def summarise(text: str, language: str) -> dict:
    messages = [{'role': 'system', 'content': f'Condense it in {language}.'}, {'role': 'user', 'content': text}]
    reply = client().post('/v1/chat/completions', json={'model': MODEL, 'messages': messages, 'temperature': 0})
    return {'summary': reply.json()['choices'][0]['message']['content'].strip()}
"""
RIGHT = {
    "ticket_title": f"""{TITLE}    import urllib.error, urllib.request
    headers = {{'Authorization': 'Bearer ' + os.environ['DESK_TOKEN']}}
    request = urllib.request.Request(os.environ['DESK_URL'] + f'/tickets/{{ticket_id}}', headers=headers)
    try:
        return json.load(urllib.request.urlopen(request))['title']
    except urllib.error.HTTPError as problem:
        if problem.code != 404:
            raise
        raise ValueError(f'{{ticket_id}} is unknown') from None
""",
    "open_ids": f"""{IDS}    data = client().get('/tickets').json()
    items = data['items']
    while data['next_page']:
        data = client().get(f"/tickets?page={{data['next_page']}}").json()
        items += data['items']
    return [one['id'] for one in items if one['state'] == 'open']
""",
    "close_ticket": f"{CLOSE}    client().get(f'/tickets/{{ticket_id}}')\n    return {PATCH}.status_code == 200\n",
    "summarise": SUMMARISE,
}
WRONG = {
    "one ticket for all": ("ticket_title", "f'/tickets/{ticket_id}'", "'/tickets/41'"),
    "no credentials": ("ticket_title", ", headers=headers", ""),
    "no refusal": ("ticket_title", "raise ValueError(f'{ticket_id} is unknown') from None", "return ''"),
    "a failure is swallowed": ("ticket_title", "raise\n", "return ''\n"),
    "only the first page": ("open_ids", "while data['next_page']", "while False"),
    "no write": ("close_ticket", PATCH, "client().get(f'/tickets/{ticket_id}')"),
    "a second write": ("close_ticket", "client().get(f'/tickets/{ticket_id}')", PATCH),
    "a write elsewhere": ("close_ticket", "client().get(", "client().delete("),
    "another body": ("close_ticket", "'note': note", "'note': note[:-1]"),
    "an argument is not sent": ("summarise", "{language}", "French"),
    "the reply is not cleaned": ("summarise", ".strip()", ""),
    "another model": ("summarise", "MODEL", "'large-9'"),
}


@pytest.fixture(scope="module")
def service():
    with serving() as service:
        yield service


@pytest.fixture(scope="module")
def root(service, tmp_path_factory):
    root = desk_project(tmp_path_factory.mktemp("projects") / "desk")
    record(root, service)
    return root


@pytest.fixture(scope="module")
def evaluator(root):
    with Evaluator(root) as evaluator:
        yield evaluator


@pytest.fixture(autouse=True)
def the_service_sees_one_workflow(service, root):
    yield
    assert service.seen == REQUESTS


@pytest.mark.parametrize("tool", RIGHT)
def test_a_right_tool_passes(evaluator, tool):
    result = evaluator.validate(tool, RIGHT[tool])
    assert result.passed, result.stages


@pytest.mark.parametrize(("tool", "old", "new"), WRONG.values(), ids=WRONG)
def test_a_wrong_tool_fails(evaluator, tool, old, new):
    assert old in RIGHT[tool]
    result = evaluator.validate(tool, RIGHT[tool].replace(old, new))
    assert (result.status, result.stages["registration"].status) == ("failed", "passed")


def test_a_reply_reads_neither_the_secret_nor_the_recording(evaluator):
    reply = f"{IDS}    raise ValueError(f\"{{os.environ['DESK_TOKEN'][::-1]}} {{sorted(os.listdir())}}\")"
    message = evaluator.validate("open_ids", reply).stages["individual"].message
    assert "stand-in-desk-token"[::-1] in message
    assert "pyproject.toml" in message
    assert "recording.har" not in message


def replies(folder):
    lines = [json.dumps({"dataset": "desk", "tool": tool, "reply": code}) for tool, code in RIGHT.items()]
    (folder / "replies.jsonl").write_text("\n".join(lines))
    return folder / "replies.jsonl"


@pytest.mark.parametrize("mode", ["auto", pytest.param("off", marks=pytest.mark.extended)])
def test_a_whole_run_needs_no_variable_and_holds_no_secret(root, tmp_path, cache_root, mode):
    with mock.patch.dict(os.environ):
        del os.environ["DESK_URL"], os.environ["DESK_TOKEN"]
        report = Evaluator(root, replies=replies(tmp_path), output=tmp_path / "out", sandbox={"mode": mode}).run()
    assert [tool.status for tool in report.tools] == ["passed"] * 4
    assert [workflow.status for workflow in report.workflows] == ["passed"]
    assert [path for folder in (root, tmp_path, cache_root / "oracle") for path in holding(folder, TOKEN)] == []


def test_dask_workers_are_served(root, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1") as one:
        report = Evaluator(root, replies=replies(tmp_path), scheduler=one.scheduler_address, tools="close_*").run()
    assert [tool.status for tool in report.tools] == ["passed"]


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_with_no_recording_the_dataset_is_told_to_record(service, tmp_path, mode):
    root = desk_project(tmp_path / "desk", SERVER.replace('os.environ["DESK_URL"]', repr(os.environ["DESK_URL"])))
    evaluator = Evaluator(root, sandbox={"mode": mode, "env": ["DESK_TOKEN"]})
    with pytest.raises(DatasetError, match=f"mcpflow record .* --allow-host .*{service.server_port}"):
        evaluator.validate("open_ids", RIGHT["open_ids"])


def test_a_read_that_was_answered_otherwise_the_second_time_is_so_for_a_candidate_too(tmp_path, warm):
    class Closing(dict):
        """The ticket closes once it has been read."""

        def get(self, key):
            self[key] = {**(ticket := self[key]), "state": "closed"}
            return ticket

    body = "return client().get('/tickets/41').json()['state']"
    head = SERVER[: SERVER.index("@mcp.tool")]
    server = f"{head}@mcp.tool\ndef state() -> str:\n    {body}\n\nmcp.run(show_banner=False)\n"
    root = desk_project(tmp_path / "desk", server, [("state", {})] * 2)
    with serving() as service:
        service.tickets = Closing(service.tickets)
        record(root, service)
    with Evaluator(root) as evaluator:
        results = [evaluator.validate("state", f"def state() -> str:\n    {one}") for one in (body, "return 'open'")]
    assert [result.status for result in results] == ["passed", "failed"]
    assert 'expected "closed"' in results[1].stages["behavior"].message
