"""Keep datasets and warm workers for as long as any call or `with` block of an evaluator uses them."""

import threading
from contextlib import ExitStack
from typing import Self

from mcpflow.config import Config
from mcpflow.pipeline.batches import Batches
from mcpflow.pipeline.catalog import Dataset, read_datasets
from mcpflow.pipeline.logs import logging_for
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.pool import Pool, open_pool
from mcpflow.pipeline.processes import JOBS_A_PROCESS, ProcessPool


class SharedResources:
    """A context manager that may be entered many times, from any thread. The last to leave ends the workers."""

    def __init__(self, config: Config, plan: Plan) -> None:
        self._config = config
        self._plan = plan
        self._lock = threading.Lock()
        self._users = 0
        self._logging = ExitStack()
        self._pool: Pool | None = None
        self._batches: Batches | None = None
        self._processes: ProcessPool | None = None
        self.datasets: list[Dataset] = []

    def __enter__(self) -> Self:
        with self._lock:
            if not self._users:
                self.datasets = read_datasets(self._config.dataset_path)
                self._logging.enter_context(logging_for(self._config))
            self._users += 1
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._close_pool()
                self._logging.close()

    def pool(self) -> Pool:
        with self._lock:
            self._pool = self._pool or open_pool(self._config, self._plan)
            return self._pool

    def batches(self) -> Batches:
        pool = self.pool()
        with self._lock:
            if self._batches is None:
                self._processes = ProcessPool(self._config, pool) if self._suits_processes() else None
                self._batches = Batches(self._processes or pool, self._plan, self.datasets)
            return self._batches

    def abandon(self) -> None:
        """End all running work at once. Later work gets new workers."""
        with self._lock:
            self._close_pool()

    def _suits_processes(self) -> bool:
        """Each runs the untouched workflow again, and can load only the plugins that are installed."""
        config, judging = self._config, ("mcpflow_stages", "mcpflow_tasks", "mcpflow_rules")
        passed_in = any(hasattr(plugin, hook) for plugin in self._plan.plugins.passed for hook in judging)
        return config.job_count() > JOBS_A_PROCESS and not (config.scheduler or config.sandbox.network or passed_in)

    def _close_pool(self) -> None:
        processes, self._processes = self._processes, None
        if processes is not None:
            processes.close()
        pool, self._pool, self._batches = self._pool, None, None
        if pool is not None:
            pool.close()
