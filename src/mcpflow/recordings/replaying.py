"""Answer one job's requests from a recording.

An answer depends on the tool call, on the writes that this call has made so far, and on the request. It never depends
on what earlier calls have read, so reads are free. No state is kept from one call to the next.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from attrs import evolve

from mcpflow.portable.values import fingerprint, leaves
from mcpflow.recordings import llm
from mcpflow.recordings.consistency import Writes, filtered
from mcpflow.recordings.improvising import improvised, is_same, number_for
from mcpflow.recordings.messages import MAX_REQUESTS, Exchange, Request, Response, is_credential
from mcpflow.recordings.routes import Routes, is_paging, values_of
from mcpflow.recordings.secrets import STAND_IN
from mcpflow.redaction import MASK
from mcpflow.wire.requests import UNAVAILABLE, Sent, Trouble

_MAX_CALL_BYTES = 64 * 2**20


class Replay:
    patience: float | None = None

    def __init__(self, routes: Routes, *, varies_answers: bool, trouble: Trouble = "") -> None:
        """With `varies_answers`, a language model says something else in a call that was not recorded."""
        self._trouble = trouble
        self._written = Writes(routes, self._unchanged)
        self.log: list[tuple[int, Sent]] = []
        self._routes = routes
        self._recording = routes.recording
        self._varies_answers = varies_answers
        self._lock = threading.Lock()
        self._calls: Counter[str] = Counter()
        self._call: int | None = None
        """The recorded call that is most like the present one."""
        self._salt: int | None = None
        self._asked: Counter[str] = Counter()
        self._writes = self._prompts = self._bytes = 0
        self._writes_before: dict[Exchange, int] = {}
        count = 0
        for exchange in self._recording.exchanges:
            self._writes_before[exchange] = count
            count += self._is_write(exchange.request)

    def begin(self, tool: str, arguments: dict[str, Any]) -> None:
        with self._lock:
            key, calls = fingerprint([tool, arguments]), self._recording.calls
            own = [index for index, call in enumerate(calls) if call.tool == tool]
            if same := [index for index in own if calls[index].arguments == arguments]:
                self._call, self._salt = same[min(self._calls[key], len(same) - 1)], None
            else:
                given = set(leaves(arguments))
                busy = {one.call for one in self._recording.exchanges if one.response.status < 400}
                self._call = max(
                    own, key=lambda n: (n in busy, len(given & set(leaves(calls[n].arguments)))), default=None
                )
                self._salt = number_for(key) if self._varies_answers else None
            self._calls[key] += 1
            self._asked.clear()
            self._written = Writes(self._routes, self._unchanged)
            self._writes = self._prompts = self._bytes = 0

    def answer(self, request: Request) -> Response:
        with self._lock:
            self._bytes += len(request.body) + _MAX_CALL_BYTES // MAX_REQUESTS
            if self._bytes > _MAX_CALL_BYTES:
                raise ConnectionAbortedError
            response, sent = self._to_a_model(request) if llm.is_prompt(request) else self._to_a_service(request)
            if self._calls and (self._trouble == "down" or (self._trouble == "read-only" and sent.kind == "write")):
                # The header keeps the models' SDKs from waiting to try again.
                headers = {"content-type": "application/json", "x-should-retry": "false"}
                response = Response.of(UNAVAILABLE, {"error": "service unavailable"}, headers)
                sent = evolve(sent, status=response.status, answer=response.value)
            self.log.append((self._calls.total(), sent))
            return response

    def refuse(self, target: str, reason: str) -> None:
        sent = Sent(
            kind="write", method="CONNECT", url=target, route=f"/{target}".replace(":", "/"), status=0, known=False
        )
        if self._bytes <= _MAX_CALL_BYTES:
            self._bytes += _MAX_CALL_BYTES // MAX_REQUESTS
            self.log.append((self._calls.total(), sent))

    def _is_write(self, request: Request) -> bool:
        return not self._routes.is_read(request) and not llm.is_prompt(request)

    def _to_a_service(self, request: Request) -> tuple[Response, Sent]:
        routes, like, lacks = self._routes, None, list[str]()
        if alike := routes.alike(request):
            like = self._in_turn(self._nearest(request, alike), alike, request)
            lacks = _missing_credentials(like.request, request)
            response = _unauthorised() if lacks else self._consistent(request, like, alike)
            asked = values_of(request)
            lacks += (
                str(trail[-1])
                for trail in routes.telling(alike)
                if trail not in asked and not is_same(trail, routes.values[like].get(trail), None)
            )
        else:
            response = Response.of(404, {"error": "the recording has no such route"})
        sent = Sent(
            kind="write" if self._is_write(request) else "read",
            method=request.method,
            url=request.address,
            route=routes.name(request, like),
            content=request.content,
            status=response.status,
            answer=response.value,
            known=bool(like),
            lacks=tuple(lacks),
        )
        self._writes += sent.takes_effect
        return response, sent

    def _consistent(self, request: Request, like: Exchange, alike: Sequence[Exchange]) -> Response:
        routes, is_recorded = self._routes, like.request.key == request.key
        if self._is_write(request):
            return self._written.made(request, like, alike, improvised(routes, request, like, alike))
        response = (None if is_recorded else filtered(routes, request, alike)) or improvised(
            routes, request, like, alike
        )
        first = next(one for one in self._recording.exchanges if one.call == like.call)
        is_true = is_recorded and self._salt is None and like.call == self._call
        if is_true and self._writes_before[like] > self._writes_before[first]:
            return response
        return self._written.after_them(request, response)

    def _unchanged(self, read: Request) -> Any:
        alike = self._routes.alike(read)
        response = improvised(self._routes, read, self._nearest(read, alike), alike) if alike else None
        return response.value if response and response.status < 400 else None

    def _nearest(self, request: Request, alike: Sequence[Exchange]) -> Exchange:
        asked, telling, routes = values_of(request), self._routes.telling(alike), self._routes
        earlier = [one for one in self._recording.exchanges if self._call is not None and (one.call or 0) < self._call]
        now = sum(self._is_write(one.request) for one in earlier) + self._writes

        def distance(one: Exchange) -> tuple[Any, ...]:
            unlike = [trail for trail in telling if not is_same(trail, routes.values[one].get(trail), asked.get(trail))]
            # A refusal answers only the very request that got it, and the wrong credentials only themselves.
            refusal = 400 <= one.response.status < 500 and one.response.status != 429
            misfits = refusal and bool(
                unlike or (one.response.status in (401, 403) and _missing_credentials(one.request, request))
            )
            in_another_state = abs(self._writes_before[one] - now)
            paging = sum(map(is_paging, unlike))
            return (
                misfits,
                paging,
                bool(unlike),
                one.call != self._call and bool(unlike),
                len(unlike),
                one.call != self._call,
                in_another_state,
            )

        return min(alike, key=distance)

    def _in_turn(self, best: Exchange, alike: Sequence[Exchange], request: Request) -> Exchange:
        """A request that was repeated, as in polling or a retry, gets its answers in turn, up to the next write."""
        own = [one for one in self._recording.exchanges if one.call == best.call]
        later = takewhile(
            lambda one: one.request.key == best.request.key or not self._is_write(one.request), own[own.index(best) :]
        )
        twins = [one for one in later if one.request.key == best.request.key]
        key = request.key if self._is_write(request) else f"{self._writes} {request.key}"
        self._asked[key] += 1
        return (
            twins[0]
            if self._is_write(request) and best.response.status < 400
            else twins[min(self._asked[key], len(twins)) - 1]
        )

    def _to_a_model(self, request: Request) -> tuple[Response, Sent]:
        """The answer is chosen by the call and by its place in it, whatever the prompt says."""
        calls, exchanges = self._recording.calls, self._recording.exchanges
        answered = [one for one in exchanges if llm.is_prompt(one.request) and one.response.status < 400]
        answered = [one for one in answered if one.request.origin == request.origin]
        by_call: dict[int | None, list[Exchange]] = {}
        for one in answered:
            by_call.setdefault(one.call, []).append(one)
        pool = by_call.get(self._call) or answered
        if self._salt is not None and self._call is not None:
            own = [
                found
                for call, found in by_call.items()
                if call is not None and calls[call].tool == calls[self._call].tool
            ]
            pool = own[self._salt % len(own)] if own else pool
        elif self._call is None:  # as in a unit test, which calls the function itself
            pool = sorted(answered, key=lambda one: -llm.overlap(one.request, request))[:1]
        if not pool:
            response, said = Response.of(404, {"error": "the recording has no such model"}), None
        else:
            like = pool[self._prompts % len(pool)]
            salt = (
                self._salt
                if self._prompts < len(pool) or not self._varies_answers
                else self._prompts + (self._salt or 0)
            )
            shift = 100 * (-1) ** self._calls.total() if self._trouble == "out of range" else 0
            response, said = llm.answer_like(like, request, salt, shift)
            if _missing_credentials(like.request, request):
                response = _unauthorised()
        self._prompts += 1
        route = "/" + "/".join(request.segments)
        return response, Sent(
            kind="prompt",
            method="POST",
            url=request.address,
            route=route,
            content=llm.prompt_of(request),
            status=response.status,
            answer=said,
            known=bool(pool),
        )


def _unauthorised() -> Response:
    return Response.of(401, {"error": "the request lacks the credentials of the recorded one"})


def _missing_credentials(recorded: Request, request: Request) -> list[str]:
    """The headers and parameters that should carry one. Cookies are not recorded."""
    headers = [
        name
        for name, value in recorded.headers.items()
        if is_credential(name)
        and (name not in request.headers or (value != MASK and value.lower() != request.headers[name].lower()))
    ]
    given = request.content["query"]
    return headers + [
        name for name, value in recorded.content["query"].items() if STAND_IN in value and name not in given
    ]
