"""`mcpflow record`: what it keeps, what it leaves out, and what it refuses."""

import base64
import json
from urllib.parse import quote

import pytest
from support.helpdesk import CALLS, REQUESTS, TOKEN, desk_project, record, serving, with_tool

from mcpflow.cli import main
from mcpflow.errors import ConfigError, DatasetError

PROBE = [("probe", {})]


@pytest.fixture
def service():
    with serving() as service:
        yield service


def test_the_command_says_what_was_read_and_written(service, tmp_path, capsys):
    root = desk_project(tmp_path / "desk")
    flags = ["--allow-host", service.host, "--env", "DESK_URL", "--secret", "DESK_TOKEN"]
    assert main(["record", str(root), *flags]) == 0
    assert service.seen == REQUESTS
    assert "Recorded 3 reads, 1 write, 1 prompt" in capsys.readouterr().out
    log = json.loads((root / "recording.har").read_text())["log"]
    assert [log["_mcpflow"]["calls"][one["_mcpflow"]["call"]]["tool"] for one in log["entries"]] == [
        CALLS[n][0] for n in (0, 1, 1, 2, 3)
    ]


def test_a_secret_is_left_out_however_it_travels(service, tmp_path):
    body = """
token, url = os.environ["DESK_TOKEN"], os.environ["DESK_URL"] + "/echo"
replies = [
    httpx2.get(url, headers={"X-Caller": token}),
    httpx2.get(url, params={"k": token}),
    httpx2.post(url, json={"nested": [f"it is {token}."]}),
    httpx2.post(url, data={"field": token}),
    httpx2.get(url, auth=("me", token)),
]
return " ".join(reply.text for reply in replies)
"""
    text = record(desk_project(tmp_path, with_tool(body), PROBE), service).path.read_text()
    assert len(service.seen) == 5
    forms = [TOKEN, quote(TOKEN, safe=""), base64.b64encode(f"me:{TOKEN}".encode()).decode(), "7e20b6"]
    assert [form for form in forms if form in text] == []


SOCKET = """
import socket
with socket.create_connection(("localhost", int(os.environ["DESK_URL"].rpartition(":")[2]))) as connection:
    connection.sendall(b"\\x00\\x00\\x00\\x08 hello")
    return str(connection.recv(9))
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return client().get('/large').text[:9]", "over the limit of 8 MiB"),
        ("return client().get('/', headers={'Upgrade': 'websocket'}).text", r":\d+ was asked for websocket.*Only HTTP"),
        (SOCKET, "does not speak HTTP"),
        ("client().get('/tickets/41')\nraise ValueError(os.environ['DESK_TOKEN'])", "exited with status 1"),
        ("return httpx2.get(os.environ['DESK_URL'] + '/tickets').text", "every request failed.* 401"),
        ("return 'offline'", "made no request"),
    ],
    ids=["size", "upgrade", "protocol", "failure", "refused", "idle"],
)
def test_a_failed_recording_says_why_and_keeps_the_earlier_one(service, tmp_path, body, message):
    root = desk_project(tmp_path, with_tool(body), PROBE, files={"recording.har": "the earlier one"})
    with pytest.raises(DatasetError, match=message) as raised:
        record(root, service)
    assert TOKEN not in str(raised.value)
    assert len(service.seen) <= 1
    assert (root / "recording.har").read_text() == "the earlier one"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "DESK_REGION"}, "DESK_REGION"),
        ({"env": ["DESK_URL", "DESK_TOKEN"], "secrets": []}, "--secret DESK_TOKEN"),
        ({"secrets": f"DESK_TOKEN={TOKEN}"}, "the name of a variable"),
        ({"allow_hosts": "a.test, b.test"}, "one host each time"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(service, tmp_path, options, message):
    with pytest.raises((ConfigError, DatasetError), match=message) as raised:
        record(desk_project(tmp_path), service, **options)
    assert TOKEN not in str(raised.value)
    assert service.seen == []


def test_a_secret_in_the_projects_files_is_refused(service, tmp_path):
    with pytest.raises(DatasetError, match=r"notes\.txt: holds the value of DESK_TOKEN"):
        record(desk_project(tmp_path, files={"notes.txt": TOKEN}), service)


def test_a_host_that_is_not_allowed_is_sent_nothing(service, tmp_path):
    with serving() as other, pytest.raises(DatasetError, match=f"not allowed.*--allow-host .*:{other.server_port}"):
        record(desk_project(tmp_path), service)
    assert other.seen == []
