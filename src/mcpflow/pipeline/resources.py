"""Keep datasets and warm workers for as long as any call or `with` block of an evaluator uses them."""

import threading
from contextlib import ExitStack
from typing import Self

from mcpflow.config import Config
from mcpflow.pipeline.catalog import Dataset, read_datasets
from mcpflow.pipeline.logs import logging_for
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.pool import Pool, open_pool


class SharedResources:
    """A context manager that may be entered many times, from any thread. The last to leave ends the workers."""

    def __init__(self, config: Config, plan: Plan) -> None:
        self._config = config
        self._plan = plan
        self._lock = threading.Lock()
        self._users = 0
        self._logging = ExitStack()
        self._pool: Pool | None = None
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

    def abandon(self) -> None:
        """End all running work at once. Later work gets new workers."""
        with self._lock:
            self._close_pool()

    def _close_pool(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()
