"""The worker, which forks a keeper for each job, and the warden above it, which ends everything with mcpflow.

A job reaches the worker as a socket and nothing else, so no project's code or secret is ever in its memory.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import select
import shutil
import signal
import socket

from . import keeper, linux, namespaces, process_tree, warming


def main(settings: str) -> None:
    descriptor, isolated, warm, scratch = json.loads(settings)
    control = socket.socket(fileno=descriptor)
    if isolated:
        namespaces.enter_user_namespace()
    with contextlib.suppress(OSError):
        linux.adopt_orphans()
    worker_gone, worker_alive = os.pipe()
    if worker := os.fork():
        control.close()
        os.close(worker_alive)
        _stand_guard(worker, worker_gone, scratch)
        return
    os.close(worker_gone)
    with contextlib.suppress(OSError):
        linux.die_with_parent()
    if warm:
        warming.warm_up()
    _serve(control, worker_alive, isolated)


def _stand_guard(worker: int, worker_gone: int, scratch: str) -> None:
    """Wait for the end of the worker or of mcpflow, which holds our stdin and says goodbye on it unless killed."""
    select.select([0, worker_gone], [], [])
    os.kill(worker, signal.SIGKILL)
    process_tree.end_descendants()
    if select.select([0], [], [], 0.2)[0] and not os.read(0, 1):
        shutil.rmtree(scratch, ignore_errors=True)


def _serve(control: socket.socket, alive: int, isolated: bool) -> None:
    signal.signal(signal.SIGCHLD, _reap)
    while True:
        libraries, descriptors, _, _ = socket.recv_fds(control, 4096, 1)
        if not descriptors:
            os._exit(0)
        warming.import_libraries(libraries.decode().split())
        # A collection in a fork would otherwise touch, and so copy, every page of the libraries.
        gc.freeze()
        if not (namespaces.fork_as_init() if isolated else os.fork()):
            control.close()
            os.close(alive)
            keeper.keep(socket.socket(fileno=descriptors[0]))
        os.close(descriptors[0])


def _reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
