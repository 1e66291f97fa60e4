"""The providers that ship with mcpflow."""

from mcpflow.hookspecs import hookimpl
from mcpflow.providers.anthropic import AnthropicConnection
from mcpflow.providers.azure import AzureConnection
from mcpflow.providers.connection import BuiltInProvider
from mcpflow.providers.hf import HFConnection
from mcpflow.providers.openai import OpenAIConnection


@hookimpl
def mcpflow_providers() -> list[BuiltInProvider]:
    return [
        BuiltInProvider("openai", OpenAIConnection),
        BuiltInProvider("azure", AzureConnection),
        BuiltInProvider("anthropic", AnthropicConnection),
        BuiltInProvider("hf", HFConnection),
    ]
