"""Make what a provider returns fit to be stored and shown: no keys, and a bounded size."""

import json

from attrs import evolve

from mcpflow.config.extra_body import secrets_in
from mcpflow.errors import ProviderError
from mcpflow.providers.failures import Unreachable
from mcpflow.providers.protocol import Reply
from mcpflow.redaction import Redactor
from mcpflow.source.extraction import MAX_REPLY_CHARS

MAX_MESSAGE_CHARS = 700


def masked_reply(reply: Reply, redactor: Redactor) -> Reply:
    def clean(text: str, limit: int | None = None) -> str:
        # JSON can carry half of a surrogate pair, which could be neither printed nor sent back in a retry.
        return in_code.text(text).encode("utf-8", "replace").decode()[:limit]

    in_code = redactor.for_code()
    native = json.dumps(in_code.value(reply.native), ensure_ascii=False).encode("utf-8", "replace")
    return evolve(
        reply,
        text=clean(reply.text, MAX_REPLY_CHARS + 1),  # one over, so that the syntax stage sees that it was too long
        truncated=bool(reply.truncated),
        tool_calls=in_code.value(tuple(reply.tool_calls)),
        settings_sent=Redactor(secrets_in(reply.settings_sent)).value(in_code.value(reply.settings_sent)),
        reasoning=clean(reply.reasoning, MAX_REPLY_CHARS),
        model=clean(reply.model, MAX_MESSAGE_CHARS),
        fingerprint=clean(reply.fingerprint, MAX_MESSAGE_CHARS),
        unknown_ending=clean(reply.unknown_ending),
        native=json.loads(native),
    )


def masked_error(error: ProviderError, redactor: Redactor) -> ProviderError:
    """The error as one printable line. It is masked before it is shortened, so that no half of a key is left."""
    message = " ".join(redactor.text(str(error)).split())
    if len(message) > MAX_MESSAGE_CHARS:
        message = message[:MAX_MESSAGE_CHARS] + "..."
    kind = Unreachable if isinstance(error, Unreachable) else ProviderError
    return kind(
        "".join(character if character.isprintable() else "?" for character in message),
        retryable=error.retryable,
        fatal=error.fatal,
        rate_limited=error.rate_limited,
        retry_after=error.retry_after,
    )
