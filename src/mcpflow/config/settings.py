"""The settings of a run. The fields are the keys of `config.yaml`; `docs/configuration.md` explains each."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from mcpflow.errors import ConfigError

DEFAULT_MAX_TOKENS = 4096


def _number(default: float | None, *, least: float = 0, most: float | None = None, above: bool = False) -> Any:
    return field(default=default, metadata={"least": least, "most": most, "above": above})


@frozen(kw_only=True)
class LLMConfig:
    """One model, and how to ask it."""

    provider: str = "openai"
    model_name: str | None = None
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    api_version: str | None = None
    api: Literal["chat", "responses"] = "chat"
    temperature: float | None = _number(None, most=2)
    max_tokens: int = _number(DEFAULT_MAX_TOKENS, least=1)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    extra_body: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    timeout: float = _number(120.0, above=True)
    retry_attempts: int = _number(3)
    retry_delay: float = _number(1.0)
    concurrency: int = _number(8, least=1)
    input_price: float | None = _number(None)
    """US dollars for a million input tokens, where the price list does not know the model."""
    output_price: float | None = _number(None)

    _names_provider: bool = field(default=False, repr=False, eq=False)
    """`provider` or `model_name` was set. If not, these settings are meant for the first of `models`."""
    _address_for_all: bool = field(default=False, repr=False, eq=False)
    """`base_url` was given as a flag, beside the models that it is meant for."""
    _names_max_tokens: bool = field(default=False, repr=False, eq=False)
    _name: str | None = None
    _own_address: bool = field(default=False, repr=False)
    _key_variable: str | None = field(default=None, repr=False, eq=False)

    @property
    def inherits_keys(self) -> bool:
        """False for an entry of `models` with its own address: the environment's keys are for other services."""
        return not self._own_address

    @property
    def key_variable(self) -> str | None:
        """The variable that a file named as `api_key`."""
        return self._key_variable

    @property
    def limits_tokens(self) -> bool:
        """Whether `max_tokens` is the user's choice, and so a part of what is asked of the model."""
        return self._names_max_tokens or self.max_tokens != DEFAULT_MAX_TOKENS

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.model_name}"

    @property
    def label(self) -> str:
        """What messages and results call it."""
        return self._name or self.model

    def for_model(self, model: str) -> "LLMConfig":
        """These settings for the model `PROVIDER/NAME`."""
        provider, _, name = model.partition("/")
        if not provider or not name:
            raise ConfigError(f"The model {model!r} must be written PROVIDER/NAME, such as openai/gpt-4o.")
        chosen = evolve(self, provider=provider, model_name=name)
        if provider != self.provider or self.model_name not in (None, name):
            chosen = evolve(chosen, input_price=None, output_price=None)
        if provider != self.provider:
            # The configured key and address belong to the configured provider: no other may receive them.
            chosen = evolve(chosen, api_key=None, base_url=self.base_url if self._address_for_all else None)
        return chosen


@frozen(kw_only=True)
class ModelEntry:
    """An entry of `models` with settings of its own."""

    name: str | None = None
    provider: str | None = None
    model_name: str | None = None
    changes: dict[str, Any] = field(default=Factory(dict), hash=False, repr=False)
    """Arguments of LLMConfig, already checked."""

    def over(self, llm: LLMConfig) -> LLMConfig:
        """The entry's settings, with `llm` for all that it leaves out."""
        if not (model_name := self.model_name or llm.model_name):
            raise ConfigError("An entry of models names no model. Give it `model: PROVIDER/NAME`.")
        llm = llm.for_model(f"{self.provider or llm.provider}/{model_name}")
        if "base_url" in self.changes:
            llm = evolve(llm, api_key=None, own_address=self.changes["base_url"] is not None)
        return evolve(llm, name=self.name, **self.changes)


@frozen(kw_only=True)
class E2EConfig:
    """How tools are regenerated and validated."""

    execution_timeout: float = _number(30.0, above=True)
    max_tool_generation: int | None = _number(None, least=1)
    max_tool_generation_attempts: int = _number(1, least=1)
    error_handling_strategy: Literal["continue", "stop", "retry"] = "continue"
    validation_level: Literal["syntax", "import", "runtime", "integration"] = "integration"
    runner: Literal["uv", "python"] = "uv"
    allow_parallel_execution: bool = True
    generated_module_name: str = "generated_tools"
    warm_workers: bool = True
    """False starts a plain subprocess for every run."""


@frozen(kw_only=True)
class SandboxConfig:
    """What generated code may do."""

    mode: Literal["auto", "require", "off"] = "auto"
    network: bool = False
    env: tuple[str, ...] = ()
    memory_mb: int = _number(2048, least=1)
    explore_with_network: bool = False
    """Call tools with generated inputs even though the network is open."""


@frozen(kw_only=True)
class Config:
    framework_version: str | None = None
    evaluation_id: str | None = None
    dataset_path: Path | None = None
    output_path: Path | None = None
    output_format: Literal["json"] = "json"
    tasks: tuple[str, ...] | None = None
    """By default `tools_generation`, or those that saved replies name."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"] | None = None
    debug_mode: bool = False
    save_intermediate_results: bool = False

    models: tuple[str | ModelEntry, ...] = ()
    replies: Path | None = None
    prompts: tuple[str, ...] = ()
    templates_path: Path | None = None
    domain_notes: str = ""
    samples: int | None = _number(None, least=1)
    tools: tuple[str, ...] | None = None
    stages: tuple[str, ...] | None = None
    jobs: int | None = _number(None, least=1)
    scheduler: str | None = None
    seed: int = _number(0)
    cache: bool = True
    max_cost: float | None = _number(None)
    fail_under: float | None = _number(None, most=1)

    llm_config: LLMConfig = LLMConfig()
    e2e_config: E2EConfig = E2EConfig()
    sandbox: SandboxConfig = SandboxConfig()

    def chosen_models(self) -> tuple[LLMConfig, ...]:
        """The settings of each model to ask; none when no model is configured."""
        llm = self.llm_config
        if not self.models:
            return (llm,) if llm.model_name else ()
        first = self.models[0]
        if not llm._names_provider and llm.model_name is None:  # noqa: SLF001 (the underscore keeps it from being a key)
            provider = llm.for_model(first).provider if isinstance(first, str) else first.provider
            llm = evolve(llm, provider=provider or llm.provider)
        # A bare name that is given twice is one run.
        entries = [
            one for at, one in enumerate(self.models) if not isinstance(one, str) or self.models.index(one) == at
        ]
        chosen = tuple(llm.for_model(one) if isinstance(one, str) else one.over(llm) for one in entries)
        label, count = Counter(one.label for one in chosen).most_common(1)[0]
        if count > 1:
            raise ConfigError(
                f"{count} entries of models are called {label!r}, and results go by that name. "
                "Give each a `name` of its own."
            )
        return chosen

    def job_count(self) -> int:
        """How many candidates are validated at once."""
        if self.jobs is not None:
            return self.jobs
        if not self.e2e_config.allow_parallel_execution:
            return 1
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
