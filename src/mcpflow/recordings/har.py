"""A recording as an HTTP Archive (HAR 1.2). What that format has no place for is in fields named `_mcpflow`."""

import base64
import datetime
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import h11

from mcpflow.errors import DatasetError
from mcpflow.recordings.messages import (
    MAX_BODY_BYTES,
    MAX_REQUESTS,
    Exchange,
    Headers,
    Recording,
    Request,
    Response,
    ToolCall,
)
from mcpflow.textfiles import read_json, typed, write_atomically

SCHEMA_VERSION = 1
MAX_FILE_BYTES = 64 * 2**20


def write_har(path: Path, recording: Recording) -> None:
    started = datetime.datetime.fromtimestamp(recording.clock, datetime.UTC).isoformat()
    own = {
        "schema_version": SCHEMA_VERSION,
        "clock": recording.clock,
        "variables": recording.variables,
        "calls": [{"tool": call.tool, "arguments": call.arguments} for call in recording.calls],
    }
    log = {
        "version": "1.2",
        "creator": {"name": "mcpflow", "version": version("mcpflow")},
        "_mcpflow": own,
        "entries": [_entry(exchange, started) for exchange in recording.exchanges],
    }
    text = json.dumps({"log": log}, indent=1) + "\n"
    if len(text) > MAX_FILE_BYTES:
        raise DatasetError(
            f"{path}: would be over the limit of {MAX_FILE_BYTES >> 20} MiB. Have the workflow fetch less."
        )
    write_atomically(path, text)


def read_har(path: Path) -> Recording:
    document = read_json(path, DatasetError, limit=MAX_FILE_BYTES)
    again = "Restore it, or make it again with `mcpflow record`."
    log = document.get("log") if isinstance(document, dict) else None
    if not isinstance(log, dict) or not isinstance(own := log.get("_mcpflow"), dict):
        raise DatasetError(f"{path}: not written by mcpflow, so it does not say which tool made each request. {again}")
    if own.get("schema_version") != SCHEMA_VERSION:
        found = own.get("schema_version")
        raise DatasetError(f"{path}: has the schema_version {found!r}, not {SCHEMA_VERSION}. Upgrade mcpflow. {again}")
    where = "log._mcpflow"
    try:
        clock = float(typed(own["clock"], int, float))
        datetime.datetime.fromtimestamp(clock, datetime.UTC)
        variables = {name: typed(value, str) for name, value in typed(own["variables"], dict).items()}
        calls = tuple(ToolCall(typed(one["tool"], str), typed(one["arguments"], dict)) for one in own["calls"])
        where, exchanges = "log", []
        for number, entry in enumerate(typed(log["entries"], list)):
            where = f"log.entries[{number}]"
            if number >= MAX_REQUESTS:
                raise ValueError(f"it is past the limit of {MAX_REQUESTS:,} requests")
            exchanges.append(_exchange(entry, len(calls)))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError, h11.ProtocolError) as problem:
        cause = f"{problem} is missing" if isinstance(problem, KeyError) else problem
        raise DatasetError(f"{path}: damaged at {where} ({cause}). {again}") from None
    return Recording(clock=clock, variables=variables, calls=calls, exchanges=tuple(exchanges))


def _entry(exchange: Exchange, started: str) -> dict[str, Any]:
    request, response = exchange.request, exchange.response
    query = [{"name": name, "value": value} for name, value in parse_qsl(urlsplit(request.url).query)]
    return {
        "startedDateTime": started,
        "time": 0,
        "_mcpflow": {"call": exchange.call},
        "request": {
            "method": request.method,
            "url": request.url,
            "queryString": query,
            **_common(request.headers, request.body),
            **({"postData": _content(request.headers, request.body)} if request.body else {}),
        },
        "response": {
            "status": response.status,
            "statusText": "",
            "redirectURL": response.headers.get("location", ""),
            **_common(response.headers, response.body),
            "content": {"size": len(response.body), **_content(response.headers, response.body)},
        },
        "cache": {},
        "timings": {"send": 0, "wait": 0, "receive": 0},
    }


def _common(headers: Headers, body: bytes) -> dict[str, Any]:
    listed = [{"name": name, "value": value} for name, value in headers.items()]
    return {"httpVersion": "HTTP/1.1", "headers": listed, "cookies": [], "headersSize": -1, "bodySize": len(body)}


def _content(headers: Headers, body: bytes) -> dict[str, str]:
    kind = {"mimeType": headers.get("content-type", "")}
    try:
        return kind | {"text": body.decode()}
    except UnicodeDecodeError:
        return kind | {"text": base64.b64encode(body).decode(), "encoding": "base64"}


def _exchange(entry: Any, calls: int) -> Exchange:
    asked, answered, call = entry["request"], entry["response"], entry["_mcpflow"]["call"]
    if call is not None and typed(call, int) not in range(calls):
        raise ValueError(f"there is no tool call {call}")
    request = Request(
        method=typed(asked["method"], str),
        url=typed(asked["url"], str),
        headers=_headers(asked),
        body=_body(asked["postData"]) if "postData" in asked else b"",
    )
    if request.origin[0] not in ("http", "https") or not request.origin[1]:
        raise ValueError("its URL is not one of HTTP")
    if typed(answered["status"], int) not in range(200, 600):
        raise ValueError(f"{answered['status']} is no final HTTP status")
    response = Response(status=answered["status"], headers=_headers(answered), body=_body(answered["content"]))
    return Exchange(request=request, response=response, call=call)


def _headers(message: Any) -> Headers:
    headers = {typed(one["name"], str).lower(): typed(one["value"], str) for one in message["headers"]}
    h11.Response(status_code=200, headers=[(name.encode(), value.encode("latin-1")) for name, value in headers.items()])
    return headers


def _body(content: Any) -> bytes:
    text = typed(content["text"], str)
    body = base64.b64decode(text, validate=True) if content.get("encoding") == "base64" else text.encode()
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"its body is over the limit of {MAX_BODY_BYTES >> 20} MiB")
    return body
