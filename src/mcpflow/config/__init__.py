"""Settings, and the strict reading of `config.yaml`."""

from mcpflow.config.reading import load_config, override
from mcpflow.config.settings import Config, E2EConfig, LLMConfig, SandboxConfig

__all__ = ["Config", "E2EConfig", "LLMConfig", "SandboxConfig", "load_config", "override"]
