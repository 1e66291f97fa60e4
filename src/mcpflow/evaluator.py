"""`Evaluator`: the way in to regenerating tools and validating them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mcpflow.config import Config, load_config, override
from mcpflow.errors import ConfigError
from mcpflow.loops import run_sync
from mcpflow.plugins import Plugins

# The pipeline is imported on first use, which keeps `from mcpflow import Evaluator` quick.
if TYPE_CHECKING:
    from mcpflow.pipeline.batches import Batch
    from mcpflow.pipeline.estimate import DryRun
    from mcpflow.results.records import ToolResult
    from mcpflow.results.report import Report

AnyPath = str | os.PathLike[str]


class Evaluator:
    """Has a model write a project's MCP tools again, and validates what it wrote.

    As a context manager it keeps its workers warm until the block ends.

    Args:
        dataset: A project, a folder of them, or the name of a bundled dataset. By default, the example.
        model: `PROVIDER/NAME`, a mapping as under `models` in `config.yaml`, or several.
            With no model and no `replies`, the example's recorded replies are judged.
        base_url: The address of the model's API.
        replies: A results folder or a JSON Lines file of replies to judge, in place of asking a model.
        output: A folder to write the results to. Without one, nothing is written.
        prompt: A prompt variant or template file, or several.
        tasks: What to ask for, such as `server_generation`. By default, `tools_generation`.
        tools: The tools to regenerate, by name or by a pattern such as `git_*`. By default, all.
        plugins: Modules or objects with `@mcpflow.hookimpl` functions, besides the installed plugins.
        config: A `config.yaml`. Every other argument overrides it.
        **settings: Any key of `config.yaml`, such as `samples=5`, `jobs=2`, `stages=["syntax"]`,
            `scheduler="tcp://..."` or `sandbox={"mode": "require"}`.
    """

    def __init__(
        self,
        dataset: AnyPath | None = None,
        *,
        model: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None = None,
        base_url: str | None = None,
        replies: AnyPath | None = None,
        output: AnyPath | None = None,
        prompt: AnyPath | Sequence[AnyPath] | None = None,
        tasks: str | Sequence[str] | None = None,
        tools: str | Sequence[str] | None = None,
        plugins: Iterable[object] = (),
        config: AnyPath | None = None,
        **settings: Any,
    ) -> None:
        from mcpflow.pipeline.plan import make_plan
        from mcpflow.pipeline.resources import SharedResources
        from mcpflow.results.outputs import on_failure
        from mcpflow.results.storage import retire

        prompts = [prompt] if isinstance(prompt, str | os.PathLike) else prompt
        named = {
            "dataset_path": dataset,
            "output_path": output,
            "replies": replies,
            "tasks": [tasks] if isinstance(tasks, str) else tasks,
            "tools": [tools] if isinstance(tools, str) else tools,
            "prompts": [os.fspath(one) for one in prompts] if prompts else None,
        }
        settings |= {key: value for key, value in named.items() if value is not None}
        self._config_file = config
        with on_failure(lambda: retire(settings.get("output_path"), replies, config)):
            if model and replies:
                raise ConfigError("Give a model to ask or a file of replies to judge, not both.")
            self._config: Config = override(load_config(config), model=model, base_url=base_url, **settings)
            if self._config.replies:
                from mcpflow.pipeline.replaying import defaults_of_a_replay

                defaults = defaults_of_a_replay(self._config)
                self._config = override(load_config(config, defaults), base_url=base_url, **settings)
            self._plugins = Plugins(plugins)
            self._plan = make_plan(self._config, self._plugins)
        self._resources = SharedResources(self._config, self._plan)
        self.last_report: Report | None = None
        """The report of the latest run, also if that was interrupted or could not be saved."""

    @classmethod
    def from_config(cls, path: AnyPath, **overrides: Any) -> Self:
        """An evaluator set up by a `config.yaml`. `overrides` are the arguments of `Evaluator`."""
        return cls(config=path, **overrides)

    def __enter__(self) -> Self:
        self._resources.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.__exit__(*exception)

    def run(self, output: AnyPath | None = None) -> Report:
        """Evaluate every tool. It works inside a running event loop too.

        On Ctrl-C, what is finished is saved and kept as `last_report`, and KeyboardInterrupt is raised.
        """
        return run_sync(self.arun(output))

    async def arun(self, output: AnyPath | None = None) -> Report:
        """`run`, for async code."""
        from mcpflow.pipeline.experiment import Experiment
        from mcpflow.pipeline.setup import make_solvers
        from mcpflow.results.outputs import on_failure
        from mcpflow.results.storage import check_writable, retire

        folder = override(self._config, output_path=output).output_path
        self.last_report = None
        async with AsyncExitStack() as stack:
            # Once there is a report, the folder holds this run.
            inputs = self._config.replies, self._config_file
            stack.enter_context(on_failure(lambda: None if self.last_report else retire(folder, *inputs)))
            datasets = stack.enter_context(self._resources).datasets
            solvers = await make_solvers(self._config, self._plan, datasets, stack)
            if folder is not None:
                check_writable(folder)
            pool = await asyncio.to_thread(self._resources.pool)
            experiment = Experiment(self._config, self._plugins, self._plan, pool, datasets, solvers)
            try:
                await experiment.run()
            except asyncio.CancelledError:
                self._resources.abandon()
                experiment.stop("It was interrupted. The same command goes on from the saved replies.")
                if experiment.has_results:
                    self._finish(experiment.report(), folder)
                raise
            # Before the clients close: an interruption while they do must not lose a finished run.
            return self._finish(experiment.report(), folder)

    def validate(self, tool: str, reply: str, *, workflow: str | None = None) -> ToolResult:
        """Take a model's raw reply, or bare code, through every per-tool stage. Safe from several threads.

        Args:
            tool: Its name. In the other built-in tasks, `server`, `order` or `runner`.
            workflow: The id, name or folder of the tool's workflow, where several have a tool of that name.
        """
        return self.validate_many([(tool, reply)], workflow=workflow)[0]

    def validate_many(self, items: Iterable[Sequence[str]], *, workflow: str | None = None) -> list[ToolResult]:
        """`validate` for each `(tool, reply)` or `(tool, reply, workflow)`, in order, on every core or the cluster.

        Replies with the same code are judged once. An unknown tool raises before any is judged.
        """
        with self._resources:
            return self._start(items, workflow).results()

    async def avalidate_many(self, items: Iterable[Sequence[str]], *, workflow: str | None = None) -> list[ToolResult]:
        """`validate_many`, for async code."""
        with self._resources:
            batch = await asyncio.to_thread(self._start, items, workflow)
            try:
                await asyncio.gather(*map(asyncio.wrap_future, batch.futures), return_exceptions=True)
            finally:
                batch.cancel()
            return batch.results()

    def _start(self, items: Iterable[Sequence[str]], workflow: str | None) -> Batch:
        named = [_item(item, workflow) for item in items]
        batches, tasks = self._resources.batches(), [one.name for one in self._plan.chosen(self._config)]
        if named:
            batches.admit([reply for _, reply in named], named[0][0][1])
        targets = {place: batches.target(*place, tasks) for place in dict.fromkeys(place for place, _ in named)}
        return batches.start((targets[place], reply) for place, reply in named)

    def dry_run(self) -> DryRun:
        """The prompts that `run` would send, and an estimate of their cost. No model is asked."""
        from mcpflow.pipeline.estimate import estimate

        with self._resources as resources:
            return run_sync(estimate(self._config, self._plan, resources.pool(), resources.datasets))

    def _finish(self, report: Report, folder: Path | None) -> Report:
        self.last_report = report
        self._plugins.notify("mcpflow_run_finished", report=report)
        if folder is not None:
            report.save(folder)
        return report


def _item(item: Sequence[str], workflow: str | None) -> tuple[tuple[str, str | None], str]:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3) or not isinstance(item[0], str):
        raise ConfigError("Each item must be (tool, reply) or (tool, reply, workflow), with the tool's name as text.")
    if not isinstance(item[1], str):
        raise ConfigError(f"The reply must be text, not {type(item[1]).__name__}. Pass the reply or the code itself.")
    return (item[0], item[2] if len(item) == 3 else workflow), item[1]
