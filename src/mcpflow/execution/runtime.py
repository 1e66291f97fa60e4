"""One project, ready to be run: its environment, its sandbox and its variables."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from mcpflow.config import Config
from mcpflow.datasets.records import WORKFLOW, Project
from mcpflow.errors import DatasetError
from mcpflow.execution.copies import Copy
from mcpflow.execution.guest.orders import Limits, Mechanisms, Order, Program, Routes, Sandbox
from mcpflow.execution.interpreters import Interpreter, base_variables
from mcpflow.execution.jobs import Job, WorkerLostError
from mcpflow.execution.launches import Launch
from mcpflow.execution.sandbox import broken_by_sandbox, notes_on, protections_from
from mcpflow.execution.variables import callers_variables, granted_variables, redactor_for
from mcpflow.execution.view import plan_view
from mcpflow.execution.workers import WorkerKind, Workers
from mcpflow.locations import bundled_datasets, cache_dir
from mcpflow.recordings.listener import certificate
from mcpflow.recordings.outside import Outside
from mcpflow.redaction import Placeholders
from mcpflow.source.modules import python_text
from mcpflow.textfiles import read_json_text
from mcpflow.wire.server import Conditions

# What a start-up may take without being charged to a run, unless the run's own timeout is longer.
WARM_STARTUP_SECONDS = 10.0
PLAIN_STARTUP_SECONDS = 60.0

# Slow to import, and unharmed by a fork. A worker imports those that the project does.
_SLOW_LIBRARIES = (
    "aiohttp",
    "anthropic",
    "httpx",
    "httpx2",
    "numpy",
    "openai",
    "pandas",
    "requests",
    "scipy",
    "sqlalchemy",
    "yaml",
)
_IMPORT = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
# Apart from those that only steer the log, the banner and the update check.
_FASTMCP_SETTING = re.compile(r"\bFASTMCP_(?!LOG_|SHOW_|ENABLE_RICH_|CHECK_FOR_UPDATES)")
_SETTINGS_SUFFIXES = (".cfg", ".conf", ".ini", ".json", ".toml", ".yaml", ".yml")
_ORDINARY = Conditions()


class Runtime:
    """Made by `Executor.runtime`. Safe from several threads."""

    def __init__(
        self,
        project: Project,
        config: Config,
        interpreter: Interpreter,
        workers: Workers,
        mechanisms: Mechanisms,
        limits: Limits,
        outside: Outside | None = None,
    ) -> None:
        self.outside = outside
        self.recording = outside.recording if outside else None
        self.project = project
        self.config = config
        self.interpreter = interpreter
        self.versions = interpreter.versions
        self.key = hashlib.sha256(json.dumps(self.versions, sort_keys=True).encode()).hexdigest()
        """Identifies what the environment holds."""
        self.protections = protections_from(mechanisms, config.sandbox)
        self.warnings = notes_on(self.protections, config.sandbox)

        self._sandboxed = config.sandbox.mode != "off"
        granted = granted_variables(project, config)
        self.variables = (base_variables if self._sandboxed else callers_variables)(interpreter.python) | granted
        if outside:  # a proxy would be asked in place of the recorded host
            self.variables = {
                name: value
                for name, value in self.variables.items()
                if not name.upper().endswith("_PROXY") and name not in outside.variables
            }
        self.redactor = redactor_for(self.variables, granted)
        """Masks secrets in output. Calls and output are raw until it is applied."""
        self.variables |= outside.variables if outside else {}
        code = {path: python_text(_read(project.root / path)) for path in project.files if path.endswith(".py")}
        documents = [read_json_text(project.root / WORKFLOW, DatasetError), str(project.pyproject)] if granted else []
        self.placeholders = Placeholders(granted, "\n".join([*code.values(), *documents]))
        """Masks, in prompts and stored code, the granted values that are written in the project."""
        self.has_src_layout = any(path.startswith("src/") for path in project.files)
        self.launch: Launch | None = None
        """How the untouched workflow starts its server, once it has been seen to."""

        self.configures_fastmcp = any(map(_FASTMCP_SETTING.search, [*code.values(), *_settings_files(project)]))
        """FastMCP reads its variables when it is imported, so such a project must be the one to import it."""
        # Elsewhere, system libraries do not survive a fork.
        self._warm = config.e2e_config.warm_workers and sys.platform == "linux" and not self.configures_fastmcp
        usual_startup = WARM_STARTUP_SECONDS if self._warm else PLAIN_STARTUP_SECONDS
        self.startup_seconds = max(config.e2e_config.execution_timeout, usual_startup)
        self._libraries = _slow_imports(code) if self._warm else []
        self._workers = workers
        self._mechanisms = mechanisms
        self._limits = limits
        self._view = plan_view(interpreter, project.root, _secret_folders(config, workers.scratch))

    @property
    def scratch(self) -> Path:
        return self._workers.scratch

    def warm_up(self, conditions: Conditions = _ORDINARY) -> None:
        """Start the worker that these conditions need, without waiting for it. Each hash seed has its own."""
        self._workers.start(self._worker_kind(conditions))

    def broken_by_sandbox(self, text: str) -> str:
        return broken_by_sandbox(self._mechanisms, text) if self._sandboxed else ""

    def start(
        self, program: Program, variables: dict[str, str], conditions: Conditions, writable: list[Path], copy: Copy
    ) -> Job:
        """Start a workspace's program."""
        sandbox = Sandbox(self._mechanisms, self._view, [*map(str, writable)], self.config.sandbox.network)
        # The limits are on what a run adds to the project.
        limits = self._limits._replace(
            disk_mb=self._limits.disk_mb + copy.size // 2**20 + copy.count // 256,
            files=self._limits.files + 2 * copy.count,
        )
        order = Order(program, variables, limits, sandbox if self._sandboxed else None, self._warm)
        service = self.outside.service(program.role, conditions.trouble) if self.outside else None
        try:
            return Job(self._workers, self._worker_kind(conditions), self._libraries, order, service)
        except WorkerLostError:
            return Job(self._workers, self._worker_kind(conditions), self._libraries, order, service)

    def routes(self, folder: Path) -> Routes | None:
        if self.config.sandbox.network:
            return None
        routes = Routes(str(folder), self.protections["network"])
        if not self.outside:
            return routes
        local_ports = tuple(port for host, port in self.outside.hosts if host == "localhost" or host.startswith("127."))
        return routes._replace(authority=certificate(), local_ports=local_ports)

    def _worker_kind(self, conditions: Conditions) -> WorkerKind:
        return WorkerKind(
            python=self.interpreter.python,
            hash_seed=conditions.hash_seed if self._warm else 0,
            isolated=self._sandboxed and self._mechanisms.namespaces,
            warm=self._warm,
        )


def _secret_folders(config: Config, scratch: Path) -> list[Path]:
    """Wherever an original tool, another candidate or an expected answer may lie."""
    chosen = [path for path in (config.dataset_path, config.output_path) if path and path.is_dir()]
    caches = [cache_dir("environments").parent, cache_dir("replies")]
    return [*chosen, bundled_datasets(), *caches, scratch]


def _slow_imports(code: Mapping[str, str]) -> list[str]:
    imported = {name for path, text in code.items() if not path.startswith("tests/") for name in _IMPORT.findall(text)}
    return [name for name in _SLOW_LIBRARIES if name in imported]


def _settings_files(project: Project) -> Iterator[str]:
    paths = (project.root / path for path in project.files if path.endswith(_SETTINGS_SUFFIXES))
    return (_read(path).decode(errors="replace") for path in paths)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as problem:
        raise DatasetError(f"{path}: cannot be read ({problem.strerror}). Make it readable.") from None
