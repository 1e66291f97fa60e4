"""A loopback server that stands in for a model. It speaks the OpenAI, Azure and Anthropic APIs.

    with ModelServer(lambda request: CODE[tool_in(request.text)]) as server:
        Evaluator(dataset, model="openai/gpt-4o", base_url=server.url).run()
        assert len(server.requests) == 5

A responder is a text, a `Says`, a `Fails`, a `Raw`, or a function from the `Received` request to one of these.
`server.script(...)` queues responders for the next requests, ahead of the standing one.
"""

import contextlib
import json
import socket
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from attrs import Factory, frozen

from mcpflow.config import LLMConfig

KEY = "sk-test-5f0c2a9e71d84b36"
SIGNATURE = "signed-thinking"


@frozen
class Received:
    path: str
    query: dict
    headers: dict
    """By lower-case name."""
    body: dict

    @property
    def api(self):
        return {"messages": "anthropic", "responses": "responses"}.get(self.path.rpartition("/")[2], "openai")

    @property
    def messages(self):
        return self.body["input" if self.api == "responses" else "messages"]

    @property
    def model(self):
        return self.body["model"]

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("api-key") or bearer

    @property
    def texts(self):
        """The text of each message, the system prompt first, whatever the API."""
        system = [self.body["system"]] if "system" in self.body else []
        contents = [one.get("content") or one.get("output") for one in self.messages]
        return [_text_of(content) for content in system + contents]

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def tool_names(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


def _text_of(content):
    if isinstance(content, list):
        return "".join(block.get("text") or _text_of(block.get("content")) for block in content)
    return content or ""


@frozen
class Raw:
    """A response exactly as given. A body that is not text or bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = Factory(dict)

    def render(self, request):
        return self


@frozen
class Says:
    text: str = ""
    calls: tuple = ()
    """Tool calls, each a pair of the name and the arguments."""
    truncated: bool = False
    input_tokens: int | None = None
    """By default 100, or as a real server counts where the request is long."""
    output_tokens: int = 20
    reasoning: str = ""
    """Sent apart, with a signature, and counted as 7 of the output tokens."""
    model: str | None = None
    """What the service calls it. By default, as it was asked for."""

    def render(self, request):
        body = {"anthropic": self._anthropic, "responses": self._responses, "openai": self._openai}[request.api](
            request
        )
        return Raw(body | {"model": self.model or request.model})

    def _counted(self, request):
        return (
            (100 if len(request.text) < 1500 else len(request.text) // 4)
            if self.input_tokens is None
            else self.input_tokens
        )

    def _ids(self, request):
        return [f"call_{len(request.messages)}_{index}" for index in range(len(self.calls))]

    def _openai(self, request):
        message = {"role": "assistant", "content": self.text or None}
        if self.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
                for id, (name, arguments) in zip(self._ids(request), self.calls, strict=True)
            ]
        if self.reasoning:
            message |= {"reasoning_content": self.reasoning, "signature": SIGNATURE}
        finish = "length" if self.truncated else "tool_calls" if self.calls else "stop"
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "system_fingerprint": "fp_1",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": self._counted(request), "completion_tokens": self.output_tokens}
            | {"completion_tokens_details": {"reasoning_tokens": 7 * bool(self.reasoning)}},
        }

    def _responses(self, request):
        summary = [{"type": "summary_text", "text": self.reasoning}]
        items = [{"type": "reasoning", "summary": summary, "encrypted_content": SIGNATURE}] * bool(self.reasoning)
        content = [{"type": "output_text", "text": self.text}]
        items += [{"type": "message", "role": "assistant", "content": content}] * bool(self.text)
        items += [
            {"type": "function_call", "call_id": id, "name": name, "arguments": _as_text(arguments)}
            for id, (name, arguments) in zip(self._ids(request), self.calls, strict=True)
        ]
        return {
            "object": "response",
            "error": None,
            "status": "incomplete" if self.truncated else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if self.truncated else None,
            "output": items,
            "usage": {"input_tokens": self._counted(request), "output_tokens": self.output_tokens}
            | {"output_tokens_details": {"reasoning_tokens": 7 * bool(self.reasoning)}},
        }

    def _anthropic(self, request):
        blocks = [{"type": "thinking", "thinking": self.reasoning, "signature": SIGNATURE}] * bool(self.reasoning)
        blocks += [{"type": "text", "text": self.text}] if self.text else []
        blocks += [
            {"type": "tool_use", "id": id, "name": name, "input": arguments}
            for id, (name, arguments) in zip(self._ids(request), self.calls, strict=True)
        ]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": "max_tokens" if self.truncated else "tool_use" if self.calls else "end_turn",
            "usage": {"input_tokens": self._counted(request), "output_tokens": self.output_tokens}
            | {"output_tokens_details": {"thinking_tokens": 7 * bool(self.reasoning)}},
        }


@frozen
class Fails:
    """An error in the form of the API that was called."""

    status: int
    message: str = "Something went wrong."
    code: str | None = None
    type: str = "api_error"
    param: str | None = None
    headers: dict = Factory(dict)

    def render(self, request):
        error = {"type": self.type, "message": self.message}
        if request.api == "anthropic":
            body = {"type": "error", "error": error | ({"details": {"error_code": self.code}} if self.code else {})}
        else:
            body = {"error": error | {"code": self.code, "param": self.param}}
        return Raw(body, self.status, self.headers)


HANG_UP = object()
"""A responder that closes the connection without a word."""


def bad_key(request):
    return Fails(401, f"Incorrect API key provided: {request.key}.", "invalid_api_key", "authentication_error")


def spent_quota(request):
    if request.api == "anthropic":
        return Fails(429, "The spend limit is reached.", "enforced_spend_limit_reached", "rate_limit_error")
    return Fails(429, "You exceeded your current quota.", "insufficient_quota", "insufficient_quota")


def rate_limited(retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Fails(429, "Too many requests.", "rate_limit_exceeded", "rate_limit_error", headers=headers)


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


class ModelServer:
    def __init__(self, respond="OK"):
        self.respond = respond
        self.requests = []
        self.listing = None
        """The entries of its list of models. With None it has no such list."""
        self.most_at_once = 0
        self.at_once = 0
        self.closing = threading.Event()
        """Set when the server ends. A responder that must hang waits for it."""
        self._script = deque()
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"
        """A base URL that suits every provider."""

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *responders):
        self._script.extend(responders)

    def settings(self, provider="openai", **changes):
        """Settings that reach this server, and retry without delay."""
        values = {"model_name": "test-model", "api_key": KEY, "base_url": self.url, "retry_delay": 0.0}
        return LLMConfig(provider=provider, **values | changes)

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
            response = self._script.popleft() if self._script else self.respond
        try:
            while callable(response):
                response = response(request)
        finally:
            with self._lock:
                self.at_once -= 1
        if response is HANG_UP:
            return None
        return (Says(response) if isinstance(response, str) else response).render(request)


@contextlib.contextmanager
def closed_port():
    """The base URL of a loopback port that is held, so that nothing else takes it, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}/v1"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listing = self.server.model.listing
        self._send(Raw({"data": listing}, 404 if listing is None else 200))

    def do_POST(self):
        url = urlsplit(self.path)
        data = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(data) < length:  # the client was killed
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.model._answer(Received(url.path, dict(parse_qsl(url.query)), headers, json.loads(data)))
        if response is not None:
            self._send(response)

    def _send(self, response):
        body = response.body if isinstance(response.body, bytes) else _as_text(response.body).encode()
        standard = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        with contextlib.suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in (standard | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format, *arguments):
        pass
