"""`mcpflow run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from mcpflow.cli import STOPPED
from mcpflow.cli.gate import gate
from mcpflow.config import load_config
from mcpflow.errors import StorageError
from mcpflow.evaluator import Evaluator
from mcpflow.reports.terminal import printable

if TYPE_CHECKING:
    from mcpflow.pipeline.estimate import DryRun

Repeatable = Annotated[list[str] | None, Parameter(negative="")]
Switch = Annotated[bool, Parameter(negative="")]


def run(
    dataset: Path | None = None,
    /,
    *,
    config: Path | None = None,
    model: Repeatable = None,
    base_url: str | None = None,
    replies: Path | None = None,
    output: Path | None = None,
    task: Repeatable = None,
    tool: Repeatable = None,
    samples: int | None = None,
    jobs: int | None = None,
    prompt: Repeatable = None,
    stages: Annotated[list[str] | None, Parameter(negative="", consume_multiple=True)] = None,
    fail_under: float | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    max_cost: float | None = None,
    no_cache: Switch = False,
    dry_run: Switch = False,
) -> int:
    """Have a model write a dataset's tools again, and validate them.

    Parameters
    ----------
    dataset
        A project, a folder of them, or a bundled dataset (example, suite, suite/easy). By default, the example.
    config
        A config.yaml. Flags override it.
    model
        PROVIDER/NAME, such as openai/gpt-4o, or the name of an entry of models. Repeatable.
    base_url
        The address of the model's API.
    replies
        Judge this results folder again, or this JSON Lines file of replies, and ask no model.
    output
        The folder for the results. By default, results.
    task
        tools_generation (the default), server_generation, workflow_ordering or workflow_extension. Repeatable.
    tool
        Only this tool, or those that match a pattern such as 'git_*'. Repeatable.
    samples
        How many replies to get for each tool.
    jobs
        How many candidates to validate at once. By default, the usable cores.
    prompt
        A variant (default, no-module, signature) or a template file. Repeatable.
    stages
        The stages to run, separated by commas. Those that they come after run too.
    fail_under
        Exit with status 1 if pass@1 is under this rate, from 0 to 1, and with 3 if a tool has no reply.
    scheduler
        Validate on the Dask cluster at this address.
    seed
        Seeds the generated inputs.
    max_cost
        Stop asking once this many US dollars are spent.
    no_cache
        Ask again, even where a reply is saved.
    dry_run
        Print the prompts and an estimate of the cost, and ask no model.
    """
    from mcpflow.reports.console import render_console
    from mcpflow.reports.progress import ProgressBar

    file = load_config(config)
    output = output or file.output_path or Path("results")
    progress = ProgressBar()
    evaluator = Evaluator(
        dataset,
        config=config,
        model=model,
        base_url=base_url,
        replies=replies,
        output=None if dry_run else output,
        prompt=prompt,
        plugins=[progress],
        tasks=task,
        tools=tool,
        samples=samples,
        jobs=jobs,
        stages=stages and [name.strip() for names in stages for name in names.split(",") if name.strip()],
        fail_under=fail_under,
        scheduler=scheduler,
        seed=seed,
        max_cost=max_cost,
        cache=False if no_cache else None,
    )
    if dry_run:
        return _show(evaluator.dry_run())
    try:
        with progress:
            report = evaluator.run()
    except (KeyboardInterrupt, StorageError) as problem:
        if evaluator.last_report is None:
            raise
        print(render_console(evaluator.last_report))
        ending = str(problem) or f"interrupted. What was finished is in {output}"
        print(printable(f"mcpflow: {ending}"), file=sys.stderr)
        return STOPPED
    print(render_console(report))
    print(printable(f"\nResults: {output}  (open {output / 'report.html'})"))
    return gate(report, file.fail_under if fail_under is None else fail_under)


def _show(plan: "DryRun") -> int:
    lines = []
    for one in plan.prompts:
        lines += [f"=== {one.dataset} / {one.workflow} / {one.tool} (prompt: {one.prompt}) ===", one.text, ""]
    lines.append("=== Estimate (no model was asked) ===")
    for model in plan.models:
        known = model.cost is not None and model.highest_cost is not None
        cost = f"about ${model.cost:.4f}, at most ${model.highest_cost:.4f}" if known else "unknown"
        lines.append(
            f"{model.model}: {model.requests} requests ({model.cached} more are cached), about "
            f"{model.input_tokens:,} input and {model.output_tokens:,} output tokens. Cost of first attempts: {cost}"
        )
    if not plan.models:
        lines.append(f"{len(plan.prompts)} prompts. Name a model with --model to see their cost.")
    lines += plan.notes
    lines += [f"Error: {error}" for error in plan.errors]
    print(printable("\n".join(lines)))
    return STOPPED if plan.errors else 0
