"""A dry run: the prompts that a run would send, and about what they would cost."""

import asyncio
from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import or_

from attrs import frozen

from mcpflow.config import Config, LLMConfig
from mcpflow.errors import ConfigError, DatasetError, NotApplicableError
from mcpflow.generation.client import MORE_ROOM, ModelClient
from mcpflow.generation.cost import estimate_tokens, price
from mcpflow.pipeline.asking import as_text, opening
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.experiment import survey_all
from mcpflow.pipeline.judge import Judge
from mcpflow.pipeline.lookup import check_tool_patterns
from mcpflow.pipeline.pending import PendingWorkflow
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.pool import Pool
from mcpflow.pipeline.setup import chosen_prompts, model_client
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message
from mcpflow.redaction import Redactor


@frozen(kw_only=True)
class PlannedPrompt:
    dataset: str
    workflow: str
    task: str
    tool: str
    prompt: str
    """The name of the variant."""
    text: str


@frozen(kw_only=True)
class ModelEstimate:
    """For first attempts that the reply cache does not hold. Costs are in US dollars, or None if unknown."""

    model: str
    requests: int
    cached: int
    input_tokens: int
    output_tokens: int
    """If each reply is as long as the original."""
    cost: float | None
    highest_cost: float | None
    """If each reply reaches `max_tokens`, and where that is the default, the larger limit of the second request."""


@frozen(kw_only=True)
class DryRun:
    prompts: tuple[PlannedPrompt, ...]
    models: tuple[ModelEstimate, ...]
    errors: tuple[str, ...]
    """One message for each project that could not be evaluated."""
    notes: tuple[str, ...]
    """And for each on which a task cannot be set."""


async def estimate(config: Config, plan: Plan, pool: Pool, datasets: Sequence[Dataset]) -> DryRun:
    clients = {settings: _client(settings, config, plan.plugins) for settings in config.chosen_models()}
    keys = reduce(or_, (client.redactor.for_code() for client in clients.values() if client), Redactor())
    projects = [project for dataset in datasets for project in dataset.projects]
    planned, requests, errors, notes = [], [], [error for dataset in datasets for error in dataset.errors], []
    for task, prompts in chosen_prompts(config, plan):
        surveys, failures = await survey_all(pool, projects, task.name)
        errors = list(dict.fromkeys([*failures, *errors]))
        if not surveys:
            raise DatasetError("\n".join(errors))
        check_tool_patterns(config.tools or (), surveys.values(), errors)
        notes += [survey.unsuitable for survey in surveys.values() if survey.unsuitable]
        for project, survey in surveys.items():
            names = PendingWorkflow.blank(project, survey, 0, config).tools
            wanted = names if any(prompt.shows_examples for prompt in prompts) else ()
            examples = {name: pool.submit(Judge.examples, project, name, task.name) for name in wanted}
            for name, prompt in product(names, prompts):
                shown = await asyncio.wrap_future(examples[name]) if prompt.shows_examples else ""
                messages = opening(task, prompt, project, survey, name, keys, shown)
                requests.append((messages, task.solution(project, survey.problems[name])))
                planned.append(
                    PlannedPrompt(
                        dataset=project.dataset,
                        workflow=project.workflow_id,
                        task=task.name,
                        tool=name,
                        prompt=prompt.name,
                        text=as_text(messages),
                    )
                )
    if notes and not planned:
        raise NotApplicableError("\n".join(notes))
    models = [await _for_model(settings, client, requests, config) for settings, client in clients.items()]
    return DryRun(prompts=tuple(planned), models=tuple(models), errors=tuple(errors), notes=tuple(notes))


def _client(settings: LLMConfig, config: Config, plugins: Plugins) -> ModelClient | None:
    try:
        return model_client(settings, config, plugins)
    except ConfigError:
        if settings.provider not in plugins.offers("providers"):
            raise
        return None  # a dry run needs no key; without a client it does not see the cache


async def _for_model(
    settings: LLMConfig, client: ModelClient | None, requests: list[tuple[tuple[Message, ...], str]], config: Config
) -> ModelEstimate:
    limits = [settings.max_tokens, *([] if settings.limits_tokens else MORE_ROOM[:1])]
    samples = config.samples or 1
    sizes = [
        (estimate_tokens(messages), min(estimate_tokens([Message("assistant", original)]), settings.max_tokens))
        for messages, original in requests
        for sample in range(samples)
        if not (client and await client.is_cached(messages, sample=sample))
    ]
    return ModelEstimate(
        model=settings.label,
        requests=len(sizes),
        cached=len(requests) * samples - len(sizes),
        input_tokens=sum(sent for sent, _ in sizes),
        output_tokens=sum(received for _, received in sizes),
        cost=_cost(settings, sizes),
        highest_cost=_cost(settings, [(sent, limit) for sent, _ in sizes for limit in limits]),
    )


def _cost(settings: LLMConfig, sizes: list[tuple[int, int]]) -> float | None:
    # Request by request, since some prices rise with the length of one prompt.
    prices = [price(settings, sent, received) for sent, received in sizes]
    return None if None in prices else sum(filter(None, prices))
