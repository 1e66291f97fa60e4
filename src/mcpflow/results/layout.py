"""Which files a results folder holds, and where."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from mcpflow.results import documents, strict_json
from mcpflow.results.names import Folder, IsFree
from mcpflow.results.phrases import distinctions
from mcpflow.results.records import TOOLS_GENERATION, DatasetResult, Run, ToolResult
from mcpflow.results.repeating import files_to_repeat

OVERALL_SUMMARY = "overall_summary.json"
ARCHIVE = "archive"
REPLIES = "replies.jsonl"

File = tuple[PurePosixPath, str | Iterator[str]]
"""A path, and its text: whole, or line by line."""


def result_files(runs: Sequence[Run], extra_files: Mapping[str, str], is_free: IsFree) -> Iterator[File]:
    """Each file's path and text, made one at a time. The last is `overall_summary.json`, which leads to the rest."""
    top = Folder(is_free, reserved=[OVERALL_SUMMARY, ARCHIVE])
    for name, text in extra_files.items():
        yield top.nested_file(name), text
    replies = top.nested_file(REPLIES)
    yield replies, _replies(runs)
    if len(runs) == 1:
        yield from _tree(runs[0], top, top.path / OVERALL_SUMMARY, files_to_repeat(runs, top, replies))
        return
    summaries = []
    for number, run in enumerate(runs):
        tree = top.folder("--".join([run.model, *distinctions(run, runs)]), owner=number)
        summaries.append(tree.file("overall_summary", ".json"))
        yield tree.nested_file(REPLIES), _replies([run])
        yield from _tree(run, tree, summaries[-1])
    yield from files_to_repeat(runs, top, replies)
    yield top.path / OVERALL_SUMMARY, _json(documents.index_of_runs(runs, [str(path) for path in summaries]))


def _replies(runs: Sequence[Run]) -> Iterator[str]:
    # ASCII, because some readers of JSON Lines also break lines at U+2028.
    lines = (line for run in runs for line in documents.replies(run))
    return (strict_json.dumps(line, indent=None, ascii_only=True) + "\n" for line in lines)


def _tree(run: Run, tree: Folder, summary: PurePosixPath, further: Iterable[File] = ()) -> Iterator[File]:
    summaries = []
    for number, dataset in enumerate(run.datasets):
        path = yield from _dataset(run, dataset, tree.folder(dataset.name, owner=number))
        summaries.append(str(path.relative_to(tree.path)))
    yield from further  # after the datasets, which keep their names
    yield summary, _json(documents.overall_summary(run, summaries))


def _dataset(run: Run, dataset: DatasetResult, home: Folder) -> Generator[File, None, PurePosixPath]:
    settings: Mapping[str, Any] = run.provenance.config
    modules_name = settings.get("e2e_config", {}).get("generated_module_name", "generated_tools")
    several = len({workflow.workflow_id for workflow in dataset.workflows}) > 1
    summary = home.file("summary", ".json")
    samples, intermediate = home.folder("samples"), home.folder("intermediate")

    def nest(folder: Folder, workflow_id: str) -> Folder:
        return folder.folder(workflow_id, owner="workflow") if several else folder

    evaluations = []
    for workflow in dataset.workflows:
        base = samples.folder(str(workflow.sample)) if workflow.sample else home
        path = base.file(f"evaluation_{workflow.workflow_id}", ".json")
        evaluations.append(str(path.relative_to(home.path)))
        yield path, _json(documents.evaluation(workflow))

        modules = nest(base.folder(modules_name, owner="modules"), workflow.workflow_id)
        for name, text in workflow.modules.items():
            yield modules.nested_file(name), text
        suffix = ".py" if run.task == TOOLS_GENERATION or workflow.modules else ".txt"
        for tool in workflow.answers:
            if tool.code or not tool.error:
                yield nest(base, workflow.workflow_id).file(tool.name, suffix), tool.code
            if settings.get("save_intermediate_results"):
                kept = intermediate.folder("samples").folder(str(workflow.sample)) if workflow.sample else intermediate
                yield from _intermediate(tool, nest(kept, workflow.workflow_id).folder(tool.name, owner="tool"))
    yield summary, _json(documents.dataset_summary(run, dataset, evaluations))
    return summary


def _intermediate(tool: ToolResult, folder: Folder) -> Iterator[File]:
    exchange = {name: text for name, text in (("prompt.txt", tool.prompt), ("reply.txt", tool.reply)) if text}
    for name, text in (exchange | tool.intermediate).items():
        yield folder.nested_file(name), text


def _json(document: documents.Document) -> str:
    return strict_json.dumps(document) + "\n"
