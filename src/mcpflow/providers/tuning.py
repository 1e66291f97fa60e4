"""The fields that a request carries beside its messages, and what is done when a model refuses one.

What mcpflow chose, such as the name of the token limit, gives way. The user's `reasoning_effort` and `extra_body` are
what an experiment is about: a model that refuses them is not asked without them.
"""

import logging
from collections.abc import Callable
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError
from mcpflow.providers.failures import Failure
from mcpflow.providers.protocol import Request

logger = logging.getLogger("mcpflow")

Fields = dict[str, Any]


class Tuning:
    """For one model.

    Args:
        token_limits: The names that the cap on a reply's length goes by, in the order in which they are tried.
        effort: The fields by which the API takes a reasoning effort.
        with_tools: Fields for a request that offers tools, as far as the model takes them.
    """

    def __init__(
        self, settings: LLMConfig, token_limits: tuple[str, ...], effort: Callable[[str], Fields], with_tools: Fields
    ) -> None:
        self._settings = settings
        self._token_limits = token_limits
        self._effort = effort
        self._with_tools = dict(with_tools)
        self._refused: set[str] = set()
        chosen = effort(settings.reasoning_effort) if settings.reasoning_effort else {}
        self._users = _merged(settings.extra_body or {}, chosen)

    def fields(self, request: Request) -> Fields:
        limit = next(name for name in self._token_limits if name not in self._refused)
        ours = {limit: request.settings.max_tokens, "temperature": self._settings.temperature}
        ours |= self._with_tools if request.tools else {}
        kept = {name: value for name, value in ours.items() if value is not None and name not in self._refused}
        return _merged(kept, self._users)

    def adapt(self, failure: Failure, request: Request, sent: Fields) -> bool:
        """Whether there is another way to ask. Judged by `sent`, since a concurrent request may have adapted first."""
        label = self._settings.label
        if request.tools and failure.wants_no_reasoning():
            if sent.keys() & (none := self._effort("none")).keys():
                raise _refusal(label, "calls no tools with this reasoning_effort. Set api: responses", failure)
            if not self._with_tools.keys() & none.keys():
                logger.warning("%s calls tools with its reasoning off. To keep that on, set api: responses.", label)
            self._with_tools |= none
            return True
        refused = failure.refused_setting(sent.keys() - self._users.keys())
        if not refused and failure.objects_to(self._users):
            raise _refusal(label, "refuses its reasoning_effort or extra_body. Change or remove that", failure)
        if refused is None or refused in (self._token_limits[-1], *self._effort("none")):
            return False
        if refused == "temperature" and refused not in self._refused:
            logger.warning("%s refuses a temperature, so it samples at its own default.", label)
        elif refused not in self._refused:
            logger.info("%s refuses %s, so it is asked another way.", label, refused)
        self._refused.add(refused)
        return True


def _refusal(label: str, what: str, failure: Failure) -> ProviderError:
    return ProviderError(f"{label} {what}. It said (HTTP {failure.status}): {failure.message}", fatal=True)


def _merged(first: Fields, second: Fields) -> Fields:
    """So that `reasoning: {summary: auto}` in `extra_body` stands beside the effort."""
    both = (name for name in first if isinstance(first[name], dict) and isinstance(second.get(name), dict))
    return first | second | {name: first[name] | second[name] for name in both}
