"""Make what a provider returns fit to be stored and shown: no keys, and a bounded size."""

from attrs import evolve

from mcpflow.errors import ProviderError
from mcpflow.providers.failures import Unreachable
from mcpflow.providers.protocol import Reply
from mcpflow.redaction import Redactor
from mcpflow.source.extraction import MAX_REPLY_CHARS

MAX_MESSAGE_CHARS = 700


def masked_reply(reply: Reply, redactor: Redactor) -> Reply:
    redactor = redactor.for_code()
    # JSON can carry half of a surrogate pair, which could be neither printed nor sent back in a retry.
    text = redactor.text(reply.text).encode("utf-8", "replace").decode()
    return evolve(
        reply,
        text=text[: MAX_REPLY_CHARS + 1],  # one over, so that the syntax stage sees that it was too long
        truncated=bool(reply.truncated),
        tool_calls=redactor.value(tuple(reply.tool_calls)),
        settings_sent=redactor.value(reply.settings_sent),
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
