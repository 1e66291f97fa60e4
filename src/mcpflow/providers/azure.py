"""Azure OpenAI, through its v1 endpoint or a versioned one. The model's name is the deployment's."""

import os
from types import ModuleType
from typing import Any

from attrs import evolve

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.providers.http_api import find_address
from mcpflow.providers.keys import find_key, missing_key
from mcpflow.providers.openai import ChatCompletions

_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"


class AzureConnection(ChatCompletions):
    key_variable = "AZURE_OPENAI_API_KEY"

    def __init__(self, settings: LLMConfig) -> None:
        address = find_address(settings, "AZURE_OPENAI_ENDPOINT")
        if address is None:
            raise ConfigError(
                f"The endpoint for {settings.label} is missing. Set llm_config.base_url, or the environment variable "
                "AZURE_OPENAI_ENDPOINT, to an address such as https://NAME.openai.azure.com."
            )
        key = find_key(settings, address, self.key_variable, _TOKEN_VARIABLE)
        if key is None:
            raise missing_key(settings, address, self.key_variable)
        address = address.without_suffix("/chat/completions")
        self._version = None
        if not address.path.endswith("/v1"):
            # The portal's URL names one deployment. The model's name decides, or results would be mislabelled.
            root = address.path.partition("/openai/deployments/")[0].removesuffix("/openai")
            self._version = (
                settings.api_version or address.query.get("api-version") or os.environ.get("OPENAI_API_VERSION")
            )
            if self._version:
                address = evolve(address, path=f"{root}/openai", query={**address.query, "api-version": self._version})
            else:
                address = evolve(address, path=f"{root}/openai/v1")
        super().__init__(settings, address, key)

    def make_client(self, sdk: ModuleType, **options: Any) -> Any:
        if not self._version:
            return super().make_client(sdk, **options)
        assert self.key is not None
        credential = "azure_ad_token" if self.key.source == _TOKEN_VARIABLE else "api_key"
        return sdk.AsyncAzureOpenAI(api_version=self._version, **{credential: self.key.value}, **options)
