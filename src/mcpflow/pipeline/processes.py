"""Judge a batch in several processes.

Comparing takes a fifth of a verdict's time, and holds the interpreter's lock. So one process keeps only about four
cores busy, and each four jobs beyond the first get a judge in a process of its own. It starts when
it is first needed.
"""

import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Concatenate, ParamSpec, TypeVar

from attrs import evolve

from mcpflow.config import Config, LLMConfig
from mcpflow.datasets.records import Project
from mcpflow.errors import ExecutionError, MCPFlowError
from mcpflow.pipeline.judge import Judge
from mcpflow.pipeline.pool import Pool
from mcpflow.pipeline.staging import internal_error_message

P = ParamSpec("P")
T = TypeVar("T")

JOBS_A_PROCESS = 4
_START = "import sys; sys.path[:] = sys.argv[2:]; from mcpflow.pipeline.processes import serve; serve(sys.argv[1])"


class ProcessPool:
    """`first` takes the first jobs, and is not closed with this."""

    def __init__(self, config: Config, first: Pool) -> None:
        self._config = evolve(config, llm_config=LLMConfig(), models=())
        self._first = first
        self._threads = ThreadPoolExecutor(config.job_count(), thread_name_prefix="mcpflow-batch")
        self._slots: queue.PriorityQueue[int] = queue.PriorityQueue()
        for slot in range(config.job_count()):
            self._slots.put(slot)
        self._children: dict[int, _Child] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(
        self,
        method: Callable[Concatenate[Judge, Project, P], T],
        project: Project,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[T]:
        def work() -> T:
            number, line = divmod(slot := self._slots.get(), JOBS_A_PROCESS)
            try:
                if not number:
                    return self._first.submit(method, project, *args, **kwargs).result()
                result: T = self._child(number).ask(line, (method, project, args, kwargs))
                return result
            finally:
                self._slots.put(slot)

        return self._threads.submit(work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            while self._children:
                self._children.popitem()[1].stop()

    def _child(self, number: int) -> "_Child":
        with self._lock:
            if self._closed:
                raise ExecutionError("The evaluator was closed.")
            if number in self._children and self._children[number].process.poll() is not None:
                self._children.pop(number).stop()
            if number not in self._children:
                self._children[number] = _Child(self._config)
            return self._children[number]


class _Child:
    """It ends when its standard input does, and so also if mcpflow is killed."""

    def __init__(self, config: Config) -> None:
        pairs = [socket.socketpair() for _ in range(JOBS_A_PROCESS)]
        descriptors = [theirs.fileno() for _, theirs in pairs]
        command = [sys.executable, "-c", _START, ",".join(map(str, descriptors)), *sys.path]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=descriptors, start_new_session=True)
        for _, theirs in pairs:
            theirs.close()
        self._lines = [Connection(ours.detach()) for ours, _ in pairs]
        self._lines[0].send(config)

    def ask(self, line: int, job: object) -> Any:
        try:
            self._lines[line].send(job)
            answer = self._lines[line].recv()
        except (OSError, EOFError):
            raise ExecutionError("A judging process died. Run again.") from None
        if isinstance(answer, MCPFlowError):
            raise answer
        return answer

    def stop(self) -> None:
        try:
            self.process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def serve(descriptors: str) -> None:
    lines: Sequence[Connection] = [Connection(int(number)) for number in descriptors.split(",")]

    def answer(line: Connection) -> None:
        with suppress(OSError, EOFError):
            while job := line.recv():
                method, project, args, kwargs = job
                try:
                    line.send_bytes(pickle.dumps(method(judge, project, *args, **kwargs)))
                except Exception as problem:
                    line.send(
                        problem
                        if isinstance(problem, MCPFlowError)
                        else ExecutionError(internal_error_message(problem))
                    )

    with Judge(lines[0].recv()) as judge:
        for line in lines:
            threading.Thread(target=answer, args=(line,), daemon=True).start()
        sys.stdin.buffer.read()
    os._exit(0)
