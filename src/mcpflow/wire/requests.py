"""An HTTP request that a tool made, as a comparison sees it."""

from typing import Any, Literal

from attrs import Factory, frozen

UNAVAILABLE = 503

Trouble = Literal["", "down", "read-only", "out of range"]
"""How recorded services misbehave: all requests fail, the writes do, or a language model's figures are far off."""


@frozen(kw_only=True)
class Sent:
    kind: Literal["read", "write", "prompt"]
    """A prompt is a request to a language model."""
    method: str
    url: str
    """Without its query."""
    route: str
    """Its path, with `*` for each part that names one thing of many, as in `/tickets/*/comments`."""
    content: dict[str, Any] = Factory(dict)
    """Its `query`, its telling `headers`, and its body as `json`, `form` or `body`. Of a prompt, `text` and `model`."""
    status: int = 200
    answer: Any = None
    known: bool = True
    """The recording has this method on this route."""
    lacks: tuple[str, ...] = ()
    """The names of the parameters and credentials that the recorded request has, and this one does not."""

    @property
    def takes_effect(self) -> bool:
        """A write that the service turns away changes nothing. What an unrecorded one would do is not known."""
        return self.kind == "write" and not (self.known and self.status in (401, 403, 404, UNAVAILABLE))

    @property
    def is_answered_prompt(self) -> bool:
        return self.kind == "prompt" and self.status != UNAVAILABLE
