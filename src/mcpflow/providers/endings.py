"""Why a reply ended. Services keep inventing reasons, and only some of them are the model's doing."""

import re

from attrs import evolve

from mcpflow.errors import ProviderError
from mcpflow.providers.protocol import Reply

_WITHHELD = re.compile(r"filter|safety|recitation|refusal|prohibited|block|spii|sensitive|guardrail|moderat|policy")
_CUT_OFF = re.compile(r"length|max_\w*tokens|token_limit|context_window")
_BROKEN_OFF = re.compile(r"error|abort|insufficient|cancel|fail|time_?out|deadline|interrupt|overload|malformed|pause")
_WHOLE = re.compile(
    r"|none|null|stop(ped|_sequence|_word)?|eos(_token)?|end(_turn|_of_turn|_of_text)?|completed?|finish(ed)?|done"
    r"|normal|success|tool_(calls?|use)|function_call|repetition"
)


def ended(reply: Reply, reason: object, label: str) -> Reply:
    """The reply, marked by its finish reason. Raises ProviderError where the service, not the model, ended it."""
    said = str(reason or "")[:100]
    word = said.strip().lower()
    if _WITHHELD.search(word):
        raise ProviderError(f"{label}: the service's content filter withheld the reply ({said}).")
    if _CUT_OFF.search(word):
        return evolve(reply, truncated=True)
    if _BROKEN_OFF.search(word):
        raise ProviderError(f"{label}: the service broke off its reply ({said}).", retryable=True)
    return reply if _WHOLE.fullmatch(word) else evolve(reply, unknown_ending=said)
