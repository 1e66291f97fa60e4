"""The results of a run of test cases, and `validation_results.json`."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import cattrs
from attrs import Factory, field, frozen
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from mcpflow.cases.records import CaseResult, StepResult
from mcpflow.errors import StorageError
from mcpflow.results import strict_json
from mcpflow.results.metrics import Tally
from mcpflow.results.outputs import retire_outputs, write_outputs
from mcpflow.results.records import Usage

SCHEMA_VERSION = 1
RESULTS_FILE = "validation_results.json"
JUNIT_FILE = "validation_junit.xml"
HTML_FILE = "validation_report.html"


@frozen(kw_only=True)
class ServerInfo:
    name: str
    address: str = ""
    """Its program, host or folder."""
    protocol: str = ""


@frozen(kw_only=True)
class CaseReport:
    """The verdicts of one run, in the order of the cases."""

    servers: tuple[ServerInfo, ...] = ()
    started_at: str = ""
    """UTC, ISO 8601."""
    seconds: float = 0.0
    model: str = ""
    usage: Usage = Factory(Usage)
    stopped: str = ""
    """Why the run ended early, if it did."""
    notes: tuple[str, ...] = ()
    tools: int = 0
    """How many the servers list. 0 in results that did not count them."""
    unexercised: dict[str, str] = Factory(dict)
    """Those whose work no call reached, each with the reason."""
    cases: tuple[CaseResult, ...] = field(default=Factory(tuple), repr=False)

    @property
    def tally(self) -> Tally:
        """`total`, `passed`, `failed`, `errors`, `skipped`, and the pass `rate` over the cases that got a verdict."""
        return Tally.of(case.status for case in self.cases)

    @property
    def exercised(self) -> int:
        return self.tools - len(self.unexercised)

    @property
    def xfailed(self) -> int:
        """How many of the skipped cases ran, and failed as their `xfail` says."""
        return sum(case.xfailed for case in self.cases)

    @property
    def ran_nothing(self) -> bool:
        return self.tally.skipped - self.xfailed == len(self.cases)

    @property
    def ok(self) -> bool:
        """Whether the run finished, at least one case ran, and none failed or met an error."""
        tally = self.tally
        return not self.ran_nothing and not (tally.failed or tally.errors or self.stopped)

    def to_json(self) -> str:
        tally = self.tally
        counts = {key: getattr(tally, key) for key in ("total", "passed", "failed", "errors", "skipped")}
        head = {"schema_version": SCHEMA_VERSION, **counts, "xfailed": self.xfailed, "pass_rate": tally.rate}
        head |= {"tools": self.tools, "exercised": self.exercised}
        return strict_json.dumps(head | _converter().unstructure(self)) + "\n"

    def save(self, folder: str | os.PathLike[str], *, extra_files: Mapping[str, str] | None = None) -> Path:
        """Write `validation_results.json`. An earlier one moves to `archive/`, with the reports made from it."""
        root = Path(folder).expanduser()
        write_outputs(root, {RESULTS_FILE: self.to_json(), JUNIT_FILE: None, HTML_FILE: None, **(extra_files or {})})
        return root / RESULTS_FILE


def retire(folder: str | os.PathLike[str] | None) -> Path | None:
    """Move the results in the folder, if there are any, to its archive."""
    return retire_outputs(folder, (RESULTS_FILE, JUNIT_FILE, HTML_FILE))


def load(path: str | os.PathLike[str]) -> CaseReport:
    """Read `validation_results.json`, given the file or its folder."""
    file = Path(path).expanduser()
    file = file / RESULTS_FILE if file.is_dir() else file
    try:
        document = json.loads(file.read_bytes())
        version = document.get("schema_version") if isinstance(document, dict) else None
        if type(version) is not int or not isinstance(document.get("cases"), list):
            raise StorageError(f"{file}: not written by `mcpflow cases run`. Give that command's output folder.")
        if version > SCHEMA_VERSION:
            raise StorageError(f"{file}: has schema_version {version}, which needs a newer mcpflow. Upgrade it.")
        return _converter().structure(document, CaseReport)
    except OSError as problem:
        raise StorageError(
            f"{file}: cannot be read ({problem.strerror}). Give the output folder of `mcpflow cases run`."
        ) from None
    except cattrs.BaseValidationError as problem:
        damage = cattrs.transform_error(problem)[0]
    except (ValueError, RecursionError) as problem:
        damage = str(problem)
    raise StorageError(f"{file}: damaged ({damage}). Run the cases again.")


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    for record in (StepResult, CaseResult):
        renamed = override(rename="toolName")
        converter.register_unstructure_hook(record, make_dict_unstructure_fn(record, converter, tool=renamed))
        converter.register_structure_hook(record, make_dict_structure_fn(record, converter, tool=renamed))
    return converter
