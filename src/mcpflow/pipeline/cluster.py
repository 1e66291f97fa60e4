"""Judge on a Dask cluster. No file system is shared, and model keys stay on the driver."""

import io
import pickle
import shutil
import tarfile
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from attrs import evolve

from mcpflow.config import Config, LLMConfig
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, ExecutionError, MCPFlowError
from mcpflow.locations import cache_dir
from mcpflow.pipeline.judge import Judge
from mcpflow.pipeline.plan import Plan

P = ParamSpec("P")
T = TypeVar("T")

_CONNECT_SECONDS = 15

# In a worker process: the judge of each driver, which keeps its warm workers between tasks.
_judges: dict[str, Judge] = {}
_judges_lock = threading.Lock()


class ClusterPool:
    def __init__(self, address: str, config: Config, plan: Plan) -> None:
        try:
            import distributed
        except ImportError:
            raise ConfigError(
                "A scheduler needs Dask. Install mcpflow with its `dask` extra: pip install '.[dask]'"
            ) from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as problem:
            raise ConfigError(
                f"No Dask scheduler answers at {address} ({problem}). "
                "Start one with `dask scheduler`, or fix the address."
            ) from None
        self._driver = uuid.uuid4().hex
        self._setup = _pickled((evolve(config, llm_config=LLMConfig(), models=()), plan))
        self._parcels: dict[str, Any] = {}
        self._tasks: set[Any] = set()
        self._lock = threading.Lock()

    def submit(
        self,
        method: Callable[Concatenate[Judge, Project, P], T],
        project: Project,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        job = _pickled((method, project, args, kwargs))
        name = f"mcpflow-{method.__name__}-{uuid.uuid4().hex}"
        task = self._client.submit(
            _on_a_worker("_work"), self._driver, self._setup, self._parcel(project), job, key=name
        )
        outcome: Future[T] = Future()
        self._tasks.add(task)  # Dask drops a task that nothing refers to
        task.add_done_callback(lambda task: self._deliver(task, outcome))
        return outcome

    def close(self) -> None:
        with suppress(Exception):  # a cluster that has gone has nothing left to release
            self._client.cancel(list(self._tasks))
            self._client.run(_on_a_worker("_release"), self._driver, on_error="ignore")
        self._client.close()

    def _parcel(self, project: Project) -> Any:
        """The project's files, sent once. They go as a task, which unlike scattered data outlives a worker."""
        with self._lock:
            if project.digest not in self._parcels:
                key = f"mcpflow-dataset-{project.digest}"
                self._parcels[project.digest] = self._client.submit(bytes, _pack(project), key=key)
            return self._parcels[project.digest]

    def _deliver(self, task: Any, outcome: Future[Any]) -> None:
        with suppress(InvalidStateError):  # the run was interrupted
            try:
                result = pickle.loads(task.result())
                if isinstance(result, MCPFlowError):
                    raise result
            except MCPFlowError as problem:
                outcome.set_exception(problem)
            except BaseException as problem:
                outcome.set_exception(
                    ExecutionError(
                        f"The cluster did not finish the job: {type(problem).__name__}: {problem}. "
                        "Check that its workers are up, with this version of mcpflow and its plugins installed."
                    )
                )
            else:
                outcome.set_result(result)
        self._tasks.discard(task)


def _pickled(value: object) -> bytes:
    """The scheduler unpickles each task, and need not have mcpflow. It passes bytes on as they are."""
    from distributed.protocol.pickle import dumps

    return bytes(dumps(value))


def _on_a_worker(function: str) -> Callable[..., Any]:
    """A function of this module, as a local one: that is pickled whole, and imports nothing until it is called."""

    def call(*arguments: Any) -> Any:
        from importlib import import_module

        return getattr(import_module("mcpflow.pipeline.cluster"), function)(*arguments)

    return call


def _pack(project: Project) -> bytes:
    parcel = io.BytesIO()
    with tarfile.open(fileobj=parcel, mode="w:gz", dereference=True) as archive:
        for path in project.files:
            archive.add(project.root / path, path)
    return parcel.getvalue()


def _unpack(parcel: bytes, digest: str) -> Path:
    root = cache_dir("datasets") / digest
    if not root.is_dir():
        root.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=root.parent))
        with tarfile.open(fileobj=io.BytesIO(parcel)) as archive:
            archive.extractall(partial, filter="data")
        try:
            partial.rename(root)
        except OSError:  # another worker on this machine was quicker
            shutil.rmtree(partial)
    return root


def _work(driver: str, setup: bytes, parcel: bytes, job: bytes) -> bytes:
    method, project, args, kwargs = pickle.loads(job)
    with _judges_lock:
        if driver not in _judges:
            _judges[driver] = Judge(*pickle.loads(setup))
        judge = _judges[driver]
    root = _unpack(parcel, project.digest)
    try:
        return _pickled(method(judge, evolve(project, root=root), *args, **kwargs))
    except MCPFlowError as problem:
        problem.args = (str(problem).replace(str(root), str(project.root)),)  # the user knows the driver's folder
        return _pickled(problem)


def _release(driver: str) -> None:
    with _judges_lock:
        judge = _judges.pop(driver, None)
    if judge is not None:
        judge.close()
