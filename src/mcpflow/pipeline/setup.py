"""Turn the settings into the solvers of a run. Every mistake in them shows here, before anything runs."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from mcpflow.config import Config, LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.cost import Budget
from mcpflow.generation.prompting import Prompt
from mcpflow.pipeline.asking import AskedModel
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.saved import replies_by_run, replies_of_the_example
from mcpflow.pipeline.solver import Solver
from mcpflow.plugins import Plugins


async def make_solvers(config: Config, plan: Plan, datasets: Sequence[Dataset], stack: AsyncExitStack) -> list[Solver]:
    """Model clients stay open until `stack` closes."""
    prompts = chosen_prompts(config)
    models = config.chosen_models()
    if config.replies is None and models:
        budget = Budget(config.max_cost)
        clients = [await stack.enter_async_context(model_client(m, config, plan.plugins, budget)) for m in models]
        for client in clients if (config.samples or 1) > 1 else ():
            await client.check_samples_differ()
        return [AskedModel(client, prompt, config, plan.task) for client in clients for prompt in prompts]
    if config.replies is None:
        saved = [replies_of_the_example(datasets, config)]
    else:
        saved = replies_by_run(config.replies, datasets, config)
    for solver in saved if config.prompts else ():
        solver.notes.append("The chosen prompts were not used, as no model was asked.")
    return [*saved]


def model_client(settings: LLMConfig, config: Config, plugins: Plugins, budget: Budget | None = None) -> ModelClient:
    return ModelClient(
        settings,
        plugins,
        cache=config.cache,
        budget=budget,
        seed=config.seed,
        concurrency=None if config.e2e_config.allow_parallel_execution else 1,
        debug=config.debug_mode,
    )


def chosen_prompts(config: Config) -> list[Prompt]:
    prompts: dict[str, Prompt] = {}
    for chosen in dict.fromkeys(config.prompts or ("default",)):
        prompt = Prompt(chosen, config)
        if prompts.setdefault(prompt.name, prompt) is not prompt:
            raise ConfigError(f"Two prompts are named {prompt.name!r}, and results go by that name. Rename {chosen}.")
    return list(prompts.values())
