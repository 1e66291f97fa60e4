"""`mcpflow check`."""

import textwrap
from pathlib import Path
from typing import Annotated

from attrs import evolve
from cyclopts import Parameter

from mcpflow.cli import BAD_INPUT, STOPPED
from mcpflow.cli.audit import print_audit
from mcpflow.config import Config, LLMConfig, SandboxConfig, load_config, override
from mcpflow.errors import ConfigError, ProviderError
from mcpflow.loops import run_sync
from mcpflow.pipeline.logs import logging_for
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message
from mcpflow.reports.terminal import printable

_QUESTION = Message("user", "Reply with the single word OK.")


def check(
    dataset: Path | None = None,
    /,
    *,
    config: Path | None = None,
    model: Annotated[list[str] | None, Parameter(negative="")] = None,
    base_url: str | None = None,
) -> int:
    """Say whether a dataset's tools can be judged. Without one, test a model and list the sandbox's protections.

    Parameters
    ----------
    dataset
        A project, a folder of projects, or the name of a bundled dataset. No model is asked.
    config
        A config.yaml. Flags override it.
    model
        PROVIDER/NAME, such as openai/gpt-4o. Repeatable.
    base_url
        The address of the model's API.
    """
    settings = override(load_config(config), model=model, base_url=base_url)
    if dataset is not None:
        from mcpflow.reports.audit import render_check

        if model or base_url:
            raise ConfigError("Checking a dataset asks no model. To test one, run `mcpflow check --model` on its own.")
        return print_audit(dataset, settings, render_check, quick=True)
    models = settings.chosen_models()
    if not models:
        _show("No model is configured. To test one, give --model PROVIDER/NAME or --config FILE.\n")
    plugins = Plugins()
    statuses = {_check_model(one, settings, plugins) for one in models} | {_check_sandbox(settings.sandbox)}
    return BAD_INPUT if BAD_INPUT in statuses else max(statuses)


def _check_model(llm: LLMConfig, config: Config, plugins: Plugins) -> int:
    _show(f"Model: {llm.label}")
    try:
        with logging_for(config):
            lines = run_sync(_try(llm, config, plugins))
    except (ConfigError, ProviderError) as problem:
        _show(f"  ✗ {problem}\n")
        return BAD_INPUT if isinstance(problem, ConfigError) else STOPPED
    _show("".join(f"  {line}\n" for line in lines))
    return 0


async def _try(llm: LLMConfig, config: Config, plugins: Plugins) -> list[str]:
    from mcpflow.generation.client import ModelClient

    # The run's own settings go out, so that one which the model refuses shows up here. The first failure is the news.
    async with ModelClient(evolve(llm, retry_attempts=0), plugins, cache=None, debug=config.debug_mode) as client:
        answer = await client.ask([_QUESTION])
    reply, usage = answer.reply, answer.usage
    cost = "unknown (set llm_config.input_price and output_price)" if usage.cost is None else f"${usage.cost:.6f}"
    lines = [
        f"✓ Connection OK{f' ({client.endpoint})' if client.endpoint else ''}",
        f"Reply: {textwrap.shorten(reply.text[:1000], 80, placeholder='...')!r}, in {usage.seconds:.1f} s",
        f"Tokens: {usage.input_tokens} in, {usage.output_tokens} out. Cost: {cost}",
    ]
    if reply.model:
        lines.append(f"Answered by: {reply.model}{f' ({reply.fingerprint})' if reply.fingerprint else ''}")
    if reply.settings_sent:
        lines.append("Settings sent: " + ", ".join(f"{name}={value}" for name, value in reply.settings_sent.items()))
    if reply.truncated:
        lines.append("Even this reply was cut off at the token limit. Raise llm_config.max_tokens.")
    return lines


def _check_sandbox(sandbox: SandboxConfig) -> int:
    from mcpflow.execution.sandbox import PROTECTIONS, notes_on, probe_protections, why_uncontained

    held = probe_protections(sandbox)
    _show(f"Sandbox protections (sandbox.mode: {sandbox.mode})")
    for name, holds in held.items():
        _show(f"  {'✓' if holds else '✗'} {name}: {PROTECTIONS[name]}")
    if sandbox.network:
        _show("The network is open because sandbox.network is true.")
    if refusal := why_uncontained(held, sandbox):
        _show(refusal)
        return BAD_INPUT
    for note in notes_on(held, sandbox):
        _show(note)
    return 0


def _show(text: str) -> None:
    print(printable(text), flush=True)
