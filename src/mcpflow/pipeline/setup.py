"""Turn the settings into the solvers of a run. Every mistake in them shows here, before anything runs."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from mcpflow.config import Config, LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.cost import Budget
from mcpflow.generation.prompting import FOR_ANY_TASK, ONE_TOOL, Prompt
from mcpflow.pipeline.asking import AskedModel
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.saved import replies_by_run, replies_of_the_example
from mcpflow.pipeline.solver import Solver
from mcpflow.plugins import Plugins
from mcpflow.toolkit.task import Task


async def make_solvers(config: Config, plan: Plan, datasets: Sequence[Dataset], stack: AsyncExitStack) -> list[Solver]:
    """Model clients stay open until `stack` closes."""
    prompts = chosen_prompts(config, plan) if config.replies is None or config.prompts else []
    models = config.chosen_models()
    if config.replies is None and models:
        budget = Budget(config.max_cost)
        clients = [await stack.enter_async_context(model_client(m, config, plan.plugins, budget)) for m in models]
        for client in clients if (config.samples or 1) > 1 else ():
            await client.check_samples_differ()
        return [
            AskedModel(client, prompt, config, task) for task, own in prompts for client in clients for prompt in own
        ]
    if config.replies is None:
        saved = [replies_of_the_example(datasets, config)]
    else:
        saved = replies_by_run(config.replies, datasets, config, plan)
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


def chosen_prompts(config: Config, plan: Plan) -> list[tuple[Task, list[Prompt]]]:
    return [(one.task, _prompts_for(one.task, config)) for one in plan.chosen(config)]


def _prompts_for(task: Task, config: Config) -> list[Prompt]:
    template, prompts = getattr(task, "template", "task"), dict[str, Prompt]()
    for chosen in dict.fromkeys(config.prompts or ("default",)):
        if template == ONE_TOOL or chosen in FOR_ANY_TASK:
            prompt = Prompt(chosen, config, template)
            if prompts.setdefault(prompt.name, prompt) is not prompt:
                raise ConfigError(
                    f"Two prompts are named {prompt.name!r}, and results go by that name. Rename {chosen}."
                )
    if not prompts:
        raise ConfigError(
            f"The prompt {config.prompts[0]!r} asks for one tool, and does not fit the task {task.name}. "
            f"Choose {' or '.join(FOR_ANY_TASK)}. To reword those, put a {template}.j2 into templates_path."
        )
    return list(prompts.values())
