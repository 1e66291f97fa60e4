"""Each usual client is recorded and answered over HTTPS."""

import json
import ssl

import pytest
import trustme
from support.helpdesk import SAID, desk_project, record, serving

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.pipeline.judge import Judge

SERVER = """
import json, os, urllib.request

import aiohttp, anthropic, httpx, httpx2, openai, requests
from fastmcp import FastMCP

mcp = FastMCP("clients")
BASE, KEY = os.environ["DESK_URL"], os.environ["DESK_TOKEN"]
URL, HEADERS = f"{BASE}/tickets/41", {"Authorization": f"Bearer {KEY}"}
ASKED = {"model": "small-1", "messages": [{"role": "user", "content": "Why?"}]}


@mcp.tool
async def titles() -> list[str]:
    async with aiohttp.ClientSession(headers=HEADERS) as session, session.get(URL) as reply:
        found = [await reply.json()]
    async with httpx.AsyncClient(trust_env=False) as client:
        found.append((await client.get(URL, headers=HEADERS)).json())
    found += [library.get(URL, headers=HEADERS).json() for library in (httpx, httpx2, requests)]
    found.append(json.load(urllib.request.urlopen(urllib.request.Request(URL, headers=HEADERS))))
    return [one["title"] for one in found]


@mcp.tool
def replies() -> list[str]:
    first = openai.OpenAI(base_url=f"{BASE}/v1", api_key=KEY).chat.completions.create(**ASKED)
    second = anthropic.Anthropic(base_url=BASE, api_key=KEY).messages.create(max_tokens=9, **ASKED)
    return [first.choices[0].message.content, second.content[0].text]


if __name__ == "__main__":
    mcp.run(show_banner=False)
"""
STREAMING = """def replies() -> list[str]:
    chunks = openai.OpenAI(base_url=f"{BASE}/v1", api_key=KEY).chat.completions.create(stream=True, **ASKED)
    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
    with anthropic.Anthropic(base_url=BASE, api_key=KEY).messages.stream(max_tokens=9, **ASKED) as stream:
        return ["".join(pieces), "".join(stream.text_stream)]
"""


@pytest.mark.extended
def test_clients_and_streams(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    packages = json.dumps(["fastmcp>=4", "aiohttp", "anthropic", "httpx", "openai", "requests"])
    files = {"pyproject.toml": f'[project]\nname = "clients"\nversion = "0"\ndependencies = {packages}\n'}
    root = desk_project(tmp_path / "clients", SERVER, [("titles", {}), ("replies", {})], files=files)
    with Judge(Config()) as judge:
        judge._executor.runtime(load_project(root, "clients"))  # built first, as uv needs the usual authorities
        with serving(context) as service, monkeypatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
            made = record(root, service)
        assert len(service.seen) == len(made.requests) == 8
        project = load_project(root, "clients")
        assert [call.data for call in judge.baseline(project).outcome.calls] == [["No sound at all"] * 6, [SAID] * 2]
        assert judge.judge_tool(project, "replies", STREAMING).passed
        assert (
            judge.judge_tool(project, "replies", STREAMING.replace('"".join(pieces)', "pieces[-2]")).status == "failed"
        )
