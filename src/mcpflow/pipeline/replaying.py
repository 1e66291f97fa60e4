"""The settings that a results folder supplies when it is judged again."""

from pathlib import Path
from typing import Any

from mcpflow.config import Config, override
from mcpflow.config.parsing import parse_yaml
from mcpflow.config.reading import MAX_CONFIG_BYTES
from mcpflow.datasets.discovery import dataset_folder
from mcpflow.errors import DatasetError
from mcpflow.results.storage import holds_results, read_runs
from mcpflow.textfiles import read_bytes


def defaults_of_a_replay(config: Config) -> Config:
    """What decided the verdicts of the folder in `config.replies`. Never its sandbox: it may be a stranger's."""
    saved = _saved_settings(config.replies) if config.replies else {}
    e2e = saved.get("e2e_config") or {}
    limits = {"execution_timeout": e2e["execution_timeout"]} if "execution_timeout" in e2e else {}
    defaults = override(Config(), seed=saved.get("seed"), e2e_config=limits, dataset_path=saved.get("dataset_path"))
    if defaults.dataset_path is None:
        return defaults
    try:
        source = dataset_folder(defaults.dataset_path).resolve()
    except DatasetError:
        if config.dataset_path is None:
            raise DatasetError(
                f"{config.replies} was made from the dataset {defaults.dataset_path}, which is not there. "
                "Say where it is: mcpflow run DATASET --replies FOLDER"
            ) from None
        return defaults
    if config.dataset_path and dataset_folder(config.dataset_path).resolve() != source:
        return defaults  # its patterns may match nothing here
    return override(
        defaults, tools=saved.get("tools"), e2e_config={"max_tool_generation": e2e.get("max_tool_generation")}
    )


def _saved_settings(folder: Path) -> dict[str, Any]:
    if holds_results(folder):
        return next((run.provenance.config for run in read_runs(folder)), {})
    # All that stays of a run when its replay into the same folder could not start.
    path = folder / "config.yaml"
    values = parse_yaml(read_bytes(path, limit=MAX_CONFIG_BYTES), path) if path.is_file() else None
    return values if isinstance(values, dict) else {}
