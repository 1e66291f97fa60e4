"""Where judging runs: on this machine's threads, or on a cluster."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.pipeline.judge import Judge
from mcpflow.pipeline.plan import Plan

P = ParamSpec("P")
T = TypeVar("T")


class Pool(Protocol):
    def submit(
        self,
        method: Callable[Concatenate[Judge, Project, P], T],
        project: Project,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        """Call a method of `Judge`, when and where there is room."""

    def close(self) -> None:
        """End all work at once."""


class LocalPool:
    """Threads are enough: they only wait for the sandboxed processes that do the work."""

    def __init__(self, config: Config, plan: Plan) -> None:
        self._judge = Judge(config, plan)
        self._threads = ThreadPoolExecutor(config.job_count(), thread_name_prefix="mcpflow-judge")

    def submit(
        self,
        method: Callable[Concatenate[Judge, Project, P], T],
        project: Project,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        return self._threads.submit(method, self._judge, project, *args, **kwargs)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._judge.close()


def open_pool(config: Config, plan: Plan) -> Pool:
    if config.scheduler is None:
        return LocalPool(config, plan)
    from mcpflow.pipeline.cluster import ClusterPool

    return ClusterPool(config.scheduler, config, plan)
