"""A dry run: the prompts that a run would send, and about what they would cost."""

from collections.abc import Sequence

from attrs import frozen

from mcpflow.config import Config, LLMConfig
from mcpflow.datasets.splicing import original_source
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.cost import estimate_tokens, price
from mcpflow.pipeline.asking import as_text
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.experiment import survey_all
from mcpflow.pipeline.lineup import chosen_prompts, model_client
from mcpflow.pipeline.pool import Pool
from mcpflow.pipeline.sheet import Sheet
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message


@frozen(kw_only=True)
class PlannedPrompt:
    dataset: str
    workflow: str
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
    """If each reply is as long as the original function."""
    cost: float | None
    highest_cost: float | None
    """If each reply reaches `max_tokens`."""


@frozen(kw_only=True)
class DryRun:
    prompts: tuple[PlannedPrompt, ...]
    models: tuple[ModelEstimate, ...]
    errors: tuple[str, ...]
    """One message for each project that could not be evaluated."""


async def estimate(config: Config, plugins: Plugins, pool: Pool, datasets: Sequence[Dataset]) -> DryRun:
    prompts = chosen_prompts(config)
    surveys, errors = await survey_all(pool, [project for dataset in datasets for project in dataset.projects])
    errors += [error for dataset in datasets for error in dataset.errors]
    if not surveys:
        raise DatasetError("\n".join(errors))
    planned, requests = [], []
    for project, survey in surveys.items():
        for name in Sheet.blank(project, survey, 0, config.e2e_config.max_tool_generation).tools:
            for prompt in prompts:
                messages = prompt.messages(project, survey.tools[name], list(survey.tools.values()))
                requests.append((messages, original_source(project, survey.tools[name])))
                planned.append(
                    PlannedPrompt(
                        dataset=project.dataset,
                        workflow=project.workflow_id,
                        tool=name,
                        prompt=prompt.name,
                        text=as_text(messages),
                    )
                )
    models = [_for_model(settings, requests, config, plugins) for settings in config.chosen_models()]
    return DryRun(prompts=tuple(planned), models=tuple(models), errors=tuple(errors))


def _for_model(
    settings: LLMConfig, requests: list[tuple[tuple[Message, ...], str]], config: Config, plugins: Plugins
) -> ModelEstimate:
    client: ModelClient | None
    try:
        client = model_client(settings, config, plugins)
    except ConfigError:
        if settings.provider not in plugins.offers("providers"):
            raise
        client = None  # a dry run needs no key; without a client it does not see the cache
    samples = config.samples or 1
    sizes = [
        (estimate_tokens(messages), min(estimate_tokens([Message("assistant", original)]), settings.max_tokens))
        for messages, original in requests
        for sample in range(samples)
        if not (client and client.is_cached(messages, sample=sample))
    ]
    return ModelEstimate(
        model=settings.label,
        requests=len(sizes),
        cached=len(requests) * samples - len(sizes),
        input_tokens=sum(sent for sent, _ in sizes),
        output_tokens=sum(received for _, received in sizes),
        cost=_cost(settings, sizes),
        highest_cost=_cost(settings, [(sent, settings.max_tokens) for sent, _ in sizes]),
    )


def _cost(settings: LLMConfig, sizes: list[tuple[int, int]]) -> float | None:
    # Request by request, since some prices rise with the length of one prompt.
    prices = [price(settings, sent, received) for sent, received in sizes]
    return None if None in prices else sum(filter(None, prices))
