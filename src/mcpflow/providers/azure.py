"""Azure OpenAI, through its v1 endpoint or a versioned one. The model's name is the deployment's."""

import os
import re
from types import ModuleType
from typing import Any

from attrs import evolve

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.providers.address import Address
from mcpflow.providers.chat import ChatCompletions
from mcpflow.providers.http_api import HTTPConnection, find_address
from mcpflow.providers.keys import find_key, missing_key
from mcpflow.providers.responses import Responses

_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"
_DATED = re.compile(r"\d{4}-\d\d-\d\d")
# The portal's URLs name an operation, a deployment or a project. The model's name decides, or results would mislead.
_OPERATION = re.compile(r"/(chat/completions|completions|responses|embeddings)$")
_BELOW_THE_RESOURCE = re.compile(r"(/openai(/deployments(/.*)?)?|/models|/api/projects/[^/]+)$")


class AzureConnection(HTTPConnection):
    sdk_name = "openai"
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
        address = _base(address, settings.api_version)
        self._version = None if address.path.endswith("/v1") else address.query["api-version"]
        super().__init__(settings, address, key, Responses() if settings.api == "responses" else ChatCompletions())

    def make_client(self, sdk: ModuleType, **options: Any) -> Any:
        assert self.key is not None
        if not self._version:
            return sdk.AsyncOpenAI(api_key=self.key.value, **options)
        credential = "azure_ad_token" if self.key.source == _TOKEN_VARIABLE else "api_key"
        return sdk.AsyncAzureOpenAI(api_version=self._version, **{credential: self.key.value}, **options)


def _base(address: Address, chosen: str | None) -> Address:
    """The v1 endpoint, which takes only the versions `v1` and `preview`, or the one for dated versions."""
    query = dict(address.query)
    version, path = query.pop("api-version", ""), _OPERATION.sub("", address.path)
    if not path.endswith("/v1") or "/deployments/" in path:
        version = (chosen or version or os.environ.get("OPENAI_API_VERSION", "")).strip()
        path = _BELOW_THE_RESOURCE.sub("", path) + ("/openai" if _DATED.match(version) else "/openai/v1")
        if not _DATED.match(version) and version.lower() not in ("", "v1", "preview", "latest"):
            raise ConfigError(f"Azure has no API version {version!r}. Give a date such as 2024-10-21, v1 or preview.")
    if path.endswith("/v1"):
        version = version.lower() if version.lower() in ("v1", "preview") else ""
    return evolve(address, path=path, query={**address.query, "api-version": version} if version else query)
