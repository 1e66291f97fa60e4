"""Save a report as a results folder, and load it again."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath

import cattrs
from attrs import evolve

from mcpflow.errors import StorageError
from mcpflow.results.documents import SCHEMA_VERSION, Document, converter
from mcpflow.results.layout import OVERALL_SUMMARY, REPLIES, result_files
from mcpflow.results.names import as_stored, on_disk
from mcpflow.results.records import DatasetResult, Run, WorkflowResult
from mcpflow.results.replacing import is_managed, locked, owner_of, stays_inside


def check_writable(folder: str | os.PathLike[str]) -> None:
    """Raise StorageError if results could not be saved in the folder. Nothing is left behind."""
    root = Path(folder).expanduser()
    with _writing(root):
        nearest = next(path for path in (root, *root.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise StorageError(f"{root}: {nearest} is not a folder. Choose another place for the results.")
        if (root / OVERALL_SUMMARY).is_dir():
            raise StorageError(f"{root / OVERALL_SUMMARY}: a folder stands where this file must go. Move it away.")
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"mcpflow")


def write_runs(runs: Sequence[Run], folder: str | os.PathLike[str], extra_files: Mapping[str, str]) -> Path:
    """Write the runs and any further files, by name. An earlier, different run moves to `archive/`."""
    root = Path(folder).expanduser()
    check_writable(root)
    with _writing(root):
        root.mkdir(parents=True, exist_ok=True)
        with locked(root) as results:
            results.replace(result_files(runs, extra_files, results.is_free))
    return root


def retire(
    folder: str | os.PathLike[str] | None,
    keep: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Path | None:
    """Move the run in the folder, if there is one, to its archive.

    `keep` and `config` are the replies and the configuration that the next try needs, and may lie in the folder.
    """
    if folder is None or not (root := Path(folder).expanduser()).joinpath(OVERALL_SUMMARY).is_file():
        return None
    inputs = [_results_folder(one) for one in (keep, config) if one]
    homes = [one if one.is_dir() else one.parent for one in inputs if one.is_dir() or one.suffix == ".yaml"]
    inputs += [home / name for home in homes for name in (REPLIES, "config.yaml", "templates")]
    files = [one for one in inputs if one not in homes]
    with locked(root) as results:
        return results.retire([as_stored(Path(os.path.relpath(one, root)).as_posix()) for one in files])


def holds_results(path: Path) -> bool:
    return (_results_folder(path) / OVERALL_SUMMARY).is_file()


def adopt(folder: str | os.PathLike[str], file: Path) -> None:
    """Where a report was written inside the results folder, count it as one of the run's files."""
    owner = owner_of(_results_folder(folder))
    if is_managed(owner) and stays_inside(name := os.path.relpath(file, owner)):
        with _writing(owner), locked(owner) as results:
            results.adopt(as_stored(name))


def add_file(folder: str | os.PathLike[str], name: str, text: str) -> Path:
    """Add a file to the saved run, under another name if the user has a file of this one."""
    root = _results_folder(folder)
    with _writing(root), locked(owner := owner_of(root)) as results:
        return root / results.add(PurePosixPath(as_stored(os.path.relpath(root, owner))), name, text)


def read_runs(folder: str | os.PathLike[str]) -> tuple[Run, ...]:
    root = _results_folder(folder)
    try:
        owner = owner_of(root)
        with locked(owner) if is_managed(owner) and os.access(owner, os.W_OK) else nullcontext():
            return _runs(root)
    except OSError as problem:
        raise StorageError(f"{problem.filename or root}: cannot be read ({problem.strerror}).") from None


def _results_folder(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    return path.parent if path.name == OVERALL_SUMMARY and os.path.isfile(path) else path


@contextmanager
def _writing(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise StorageError(
            f"{root}: the results cannot be written ({problem.strerror}). "
            "Free some space, or choose a folder that you can write. No earlier run is lost."
        ) from None


def _runs(root: Path) -> tuple[Run, ...]:
    path = root / OVERALL_SUMMARY
    if not path.is_file():
        if (root / "summary.json").is_file():
            raise StorageError(f"{root}: this is one dataset's folder. Give the folder above it.")
        found = "holds no " + OVERALL_SUMMARY if root.is_dir() else "is not a folder"
        raise StorageError(f"{root} {found}. Give the folder that a run wrote its results to.")
    with _reading(path) as document:
        if "runs" not in document:
            return (_run(path),)
        return tuple(_run(_linked(path, entry)) for entry in document["runs"])


def _run(path: Path) -> Run:
    with _reading(path) as document:
        datasets = tuple(_dataset(_linked(path, entry)) for entry in document["datasets"])
        return evolve(converter.structure(document | {"datasets": []}, Run), datasets=datasets)


def _dataset(path: Path) -> DatasetResult:
    with _reading(path) as document:
        workflows = tuple(_workflow(_linked(path, entry)) for entry in document["results"])
        dataset = converter.structure({"name": document["dataset_name"], "errors": document["errors"]}, DatasetResult)
        return evolve(dataset, workflows=workflows)


def _workflow(path: Path) -> WorkflowResult:
    with _reading(path) as document:
        return converter.structure(document | {"tools": document["tools"]}, WorkflowResult)


def _linked(path: Path, entry: Document) -> Path:
    if not stays_inside(entry["file"]):
        raise ValueError(f"the file {entry['file']!r} is not inside the folder")
    return on_disk(path.parent, str(entry["file"]))


@contextmanager
def _reading(path: Path) -> Iterator[Document]:
    """The file's document. Whatever goes wrong in taking it apart is reported as damage to this file."""
    try:
        document = json.loads(path.read_bytes())
        _check_version(path, document)
        yield document
    except FileNotFoundError:
        damage = "missing"
    except cattrs.BaseValidationError as problem:
        damage = f"damaged ({cattrs.transform_error(problem)[0]})"
    except KeyError as problem:
        damage = f"damaged (the key {problem} is missing)"
    except (ValueError, TypeError, RecursionError) as problem:
        damage = f"damaged ({problem})"
    else:
        return
    raise StorageError(f"{path}: {damage}. Restore the file, or judge the run's replies.jsonl again with --replies.")


def _check_version(path: Path, document: object) -> None:
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise StorageError(f"{path}: has no valid schema_version, so mcpflow did not write it. Give a results folder.")
    if version > SCHEMA_VERSION:
        raise StorageError(
            f"{path}: has schema_version {version}, and this mcpflow reads up to {SCHEMA_VERSION}. Upgrade mcpflow."
        )
