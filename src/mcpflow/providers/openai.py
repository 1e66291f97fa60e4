"""OpenAI, and every server that imitates one of its APIs."""

from types import ModuleType
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.providers.address import Address
from mcpflow.providers.chat import ChatCompletions
from mcpflow.providers.http_api import NO_KEY, HTTPConnection, find_address
from mcpflow.providers.keys import find_key, missing_key
from mcpflow.providers.responses import Responses

_SERVICE = Address.parse("https://api.openai.com/v1")


class OpenAIConnection(HTTPConnection):
    sdk_name = "openai"
    key_variable = "OPENAI_API_KEY"

    def __init__(self, settings: LLMConfig) -> None:
        address = find_address(settings, "OPENAI_BASE_URL") or _SERVICE
        address = address.without_suffix("/chat/completions").without_suffix("/responses")
        key = find_key(settings, address, self.key_variable)
        if is_imitation := address.host != _SERVICE.host:
            self.listing_path = "/models"
        elif key is None:
            raise missing_key(settings, address, self.key_variable)
        api = Responses() if settings.api == "responses" else ChatCompletions(is_imitation=is_imitation)
        super().__init__(settings, address, key, api)

    def make_client(self, sdk: ModuleType, **options: Any) -> Any:
        return sdk.AsyncOpenAI(api_key=self.key.value if self.key else NO_KEY, **options)
