"""A provider serves any number of models and runs. A connection holds what belongs to one model in one run."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from attrs import frozen

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.providers.keys import Key
from mcpflow.providers.protocol import Reply, Request


class Connection(ABC):
    """Making one checks the settings (ConfigError), and neither loads a library nor sends anything."""

    endpoint: str = ""
    """Where requests go, without credentials. It is part of the reply cache's key."""
    revision: str = ""
    """Changes when the weights behind the model's name do, where that can be known. Part of the key as well."""
    key: Key | None = None
    secrets: tuple[str, ...] = ()
    uses_seed: bool = False
    cacheable: bool = True
    max_concurrency: int | None = None
    may_cut_prompts: bool = False

    def __init__(self, settings: LLMConfig) -> None:
        self.settings = settings

    async def served_model(self) -> str | None:
        """What answers to the model's name, where the name does not say. None if that cannot be found out now."""
        return ""

    async def is_greedy(self) -> bool:
        """Whether it is certain to give one prompt the same reply each time."""
        return False

    async def open(self) -> None:  # noqa: B027
        """Do the slow preparation, which neither the timeout nor the measured latency should include."""

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send one request. The message of a ProviderError may still hold secrets: the caller masks it."""

    async def close(self) -> None:  # noqa: B027
        """Release what `open` took."""


def refuse_other_apis(settings: LLMConfig) -> None:
    if settings.api != "chat":
        raise ConfigError(
            f"{settings.label}: `api: {settings.api}` is for the providers openai and azure. "
            "Set it only in the entries of their models."
        )


@frozen
class BuiltInProvider:
    """A provider whose connection a run keeps open."""

    name: str
    connect: Callable[[LLMConfig], Connection]
