"""The owner of every environment, worker and workspace of an evaluation."""

import functools
import os
import sys
from typing import Self

from attrs import evolve

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, ExecutionError
from mcpflow.execution.environments import Environments
from mcpflow.execution.guest.orders import Limits, Mechanisms
from mcpflow.execution.interpreters import Interpreter, describe
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.sandbox import probe_mechanisms, protections_from, why_uncontained
from mcpflow.execution.variables import granted_variables
from mcpflow.execution.workers import Workers
from mcpflow.recordings.outside import Outside, recorded_outside

# Beyond one for each job. A dataset's preparation alternates between a few hash seeds, each with its own worker.
SPARE_WORKERS = 2


class Executor:
    """Cheap to construct, and safe from several threads.

    Args:
        mechanisms: What the sandbox is built from, if not everything that the machine offers.
        limits: What a run may use, if not the defaults and `sandbox.memory_mb`.
    """

    def __init__(self, config: Config, *, mechanisms: Mechanisms | None = None, limits: Limits | None = None) -> None:
        self._config = config
        self._mechanisms = mechanisms
        self._limits = limits or Limits(memory_mb=config.sandbox.memory_mb)
        self._environments = Environments()
        self._workers = Workers(most_idle=min(config.job_count(), 6) + SPARE_WORKERS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def runtime(self, project: Project, outside: Outside | None = None) -> Runtime:
        """Find or build the project's environment, and start its worker. `outside` takes its recording's place."""
        if os.name != "posix":
            raise ConfigError("mcpflow runs a project's code on Linux and macOS only. On Windows, use WSL 2.")
        # Before any time is spent on a build: these raise where a variable or a required protection is missing.
        config, outside = self._config, outside or recorded_outside(project)
        if outside:
            names = tuple(name for name in config.sandbox.env if name not in outside.variables)
            config = evolve(config, sandbox=evolve(config.sandbox, network=False, env=names))
        granted_variables(project, config)
        if self._config.sandbox.mode == "require":
            self.require_containment()
        mechanisms = self._mechanisms or probe_mechanisms()
        own = self._config.e2e_config.runner == "python"
        interpreter = _this_interpreter() if own else self._environments.get(project)
        try:
            runtime = Runtime(project, config, interpreter, self._workers, mechanisms, self._limits, outside)
            runtime.warm_up()
        except OSError as problem:
            raise ExecutionError(f"A worker cannot be started: {problem}. Check TMPDIR and free space.") from None
        return runtime

    def require_containment(self) -> None:
        """Raise ConfigError unless code that nobody has read may be run here: a model's, or a mutant."""
        sandbox = self._config.sandbox
        if refusal := why_uncontained(protections_from(self._mechanisms or probe_mechanisms(), sandbox), sandbox):
            raise ConfigError(refusal)

    def worker_pids(self) -> list[int]:
        return self._workers.pids()

    def close(self) -> None:
        """End every process at once. Calls that are waiting, and later ones, raise ExecutionError."""
        self._environments.close()
        self._workers.close()


@functools.cache
def _this_interpreter() -> Interpreter:
    return describe(sys.executable)
