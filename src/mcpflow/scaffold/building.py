"""Turn a user's server into a dataset: copy it, start it, find calls that work, and write the files."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from mcpflow.cases.format import dump_cases
from mcpflow.cases.records import ListedTool
from mcpflow.config import Config
from mcpflow.credentials import is_key_file
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import CASES, PYPROJECT, RUNNER, SERVER, WORKFLOW
from mcpflow.errors import ConfigError, DatasetError, StorageError
from mcpflow.execution.executor import Executor
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import Workspace
from mcpflow.output import last_error_line
from mcpflow.scaffold.launching import launchers
from mcpflow.scaffold.requirements import Requirements, find_requirements
from mcpflow.scaffold.sources import Sources, expanded, find_sources
from mcpflow.scaffold.trials import find_calls, starter_cases
from mcpflow.scaffold.workflow import runner_text, workflow_text
from mcpflow.textfiles import did_you_mean, write_atomically
from mcpflow.wire.server import ServerStartError


@frozen(kw_only=True)
class Scaffold:
    """What `init_dataset` made."""

    folder: Path
    copied: tuple[str, ...]
    reached: tuple[str, ...]
    """The tools that the workflow calls."""
    not_reached: dict[str, str]
    case_count: int
    notes: tuple[str, ...]


def init_dataset(
    server: Path,
    output: Path,
    config: Config,
    *,
    variable: str = "",
    name: str = "",
    require: Sequence[str] = (),
    include: Sequence[Path] = (),
    values: Mapping[str, str] | None = None,
) -> Scaffold:
    """Write a dataset to `output`, which must be new or empty. It is written last, once the server has run."""
    output = Path(os.path.abspath(output))
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise ConfigError(f"{output}: already exists, and is not an empty folder. Choose another --output.")
    sources = find_sources(server, include)
    requirements = find_requirements(sources, require)
    title = name.strip() or output.name

    with tempfile.TemporaryDirectory(prefix="mcpflow-init-") as scratch, Executor(config) as executor:
        executor.require_containment()  # the tools will be called with made-up arguments
        draft = Path(scratch, output.name)
        copied, folders = _copy(sources, requirements, draft, title)
        write_atomically(draft / WORKFLOW, workflow_text(title, (), ()))
        write_atomically(draft / RUNNER, runner_text(()))
        try:
            runtime, tools = _start(executor, draft, launchers(sources, folders, variable), requirements)
        except DatasetError as problem:
            raise DatasetError(f"{server}: {str(problem).replace(f'{draft}{os.sep}', '')}") from None

        _check_names(values or {}, tools)
        # With the network open, a call may cost money or reach something real.
        careful = config.sandbox.network and not config.sandbox.explore_with_network
        tried = [tool for tool in tools if not (careful and tool.destructive)]
        trials = find_calls(runtime, tried, values or {}, once=careful)
        cases = [] if careful else starter_cases(runtime, tried, trials)
        write_atomically(draft / WORKFLOW, workflow_text(title, trials.steps, tools))
        write_atomically(draft / RUNNER, runner_text(trials.steps))
        write_atomically(draft / CASES, dump_cases(cases))
        _publish(draft, output)

    skipped = {tool.name: "it is not marked harmless, and the network is open" for tool in tools if tool not in tried}
    notes = [f"{path} may be private, and was not copied. If it is needed, --include it." for path in sources.withheld]
    return Scaffold(
        folder=output,
        copied=copied,
        reached=tuple(step.tool for step in trials.steps),
        not_reached=trials.not_reached | skipped,
        case_count=len(cases),
        notes=(*notes, *_undeclared(requirements)),
    )


def _copy(sources: Sources, requirements: Requirements, draft: Path, title: str) -> tuple[tuple[str, ...], list[str]]:
    """The paths of the copied files in the dataset, and the folders that its server must import from."""
    root = sources.root.resolve()
    local = [path for path in requirements.local_paths if root in path.parents and path.exists()]
    packages = (file.relative_to(root) for path in local for file in expanded(path))
    relative = [path.relative_to(sources.root) for path in sources.files]
    relative += [path for path in packages if path not in relative and not is_key_file(root, path.as_posix())]
    relative = [path for path in relative if path.as_posix() != PYPROJECT]
    reserved = {WORKFLOW, RUNNER, CASES, "uv.lock", "tests", Path(SERVER).parts[0]}
    home = Path("source" if any(path.parts[0] in reserved for path in relative) else "")
    try:
        for path in relative:
            (draft / home / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(sources.root / path, draft / home / path)
    except OSError as problem:
        raise ConfigError(f"{problem.filename}: cannot be copied ({problem.strerror}). Make it readable.") from None
    copied = tuple((home / path).as_posix() for path in relative)
    places = {path: (home / path.relative_to(root)).as_posix() for path in local}
    # A key file is here only if the user named it with --include.
    write_atomically(
        draft / PYPROJECT, requirements.pyproject(title, places, [one for one in copied if is_key_file(draft, one)])
    )
    folders = [home / folder.relative_to(sources.root) for folder in sources.search_path]
    # The project is never installed, so a package that asks for its own version needs a record of it.
    if requirements.name and sources.reads_metadata:
        record = f"{re.sub('[^A-Za-z0-9]+', '_', requirements.name)}.dist-info"
        fields = f"Metadata-Version: 2.1\nName: {requirements.name}\nVersion: {requirements.version}\n"
        write_atomically(draft / folders[0] / record / "METADATA", fields)
    return copied, [folder.as_posix() for folder in folders]


def _start(
    executor: Executor, draft: Path, ways: Sequence[str], requirements: Requirements
) -> tuple[Runtime, list[ListedTool]]:
    """Write each `server.py` in turn, until one gives a server with tools."""
    failures = []
    for text in ways:
        write_atomically(draft / SERVER, text)
        runtime = executor.runtime(load_project(draft, draft.name))
        try:
            with Workspace(runtime) as workspace, workspace.session() as session:
                if listing := session.list_tools():
                    return runtime, [ListedTool.from_wire(entry) for entry in listing]
            failures.append("lists no tools")
        except ServerStartError as problem:
            failures.append(f"does not start in the sandbox: {problem.reason} ({last_error_line(problem.stderr)})")
    advice = (
        "Name a missing package with --require, a missing file with --include, the server's variable as "
        "SERVER.py:NAME, and the variables that it reads in sandbox.env, with --config."
    )
    raise DatasetError(runtime.redactor.text(" ".join([f"{failures[0]}.", *_undeclared(requirements), advice])))


def _check_names(values: Mapping[str, str], tools: Sequence[ListedTool]) -> None:
    pairs = [(tool.name, name) for tool in tools for name in tool.input_schema.get("properties", {})]
    known = {name for _, name in pairs} | {".".join(pair) for pair in pairs}
    for name in values:
        if name not in known:
            raise ConfigError(f"--value: no tool has the parameter {name!r}. {did_you_mean(name, known)}")


def _undeclared(requirements: Requirements) -> list[str]:
    names = ", ".join(requirements.unknown)
    return [f"It imports {names}, for which no package is declared."] if names else []


def _publish(draft: Path, output: Path) -> None:
    try:
        shutil.copytree(draft, output, dirs_exist_ok=True)
    except OSError as problem:
        raise StorageError(f"{output}: cannot be written ({problem}). Choose a folder that you can write.") from None
