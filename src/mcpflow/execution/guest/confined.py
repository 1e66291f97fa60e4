"""Run a user's own server, in any language, so that it can change nothing outside some folders.

It may read all that the user can, since nobody knows what it needs. This process stays as its parent: it makes the
server's connections, which keeps it from the machine's ports and Unix sockets, and ends whatever the server leaves.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import socket
from typing import NoReturn

from . import containment, landlock, linux, namespaces, process_tree
from .orders import Limits, Mechanisms, Sandbox, View
from .supervisor import Supervisor

_NOT_FOUND = 127
_POLL_SECONDS = 0.02


def main(settings: str, *command: str) -> NoReturn:
    offered, writable, network = json.loads(settings)
    linux.adopt_orphans()
    ours, theirs = socket.socketpair()
    if not (server := os.fork()):
        _become(command, Mechanisms(*offered), writable, network, theirs)
    theirs.close()
    for pipe in (0, 1):  # or the client would not see the server close them
        os.dup2(os.open(os.devnull, os.O_RDWR), pipe)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server gets it too
    listeners, supervisor = socket.recv_fds(ours, 1, 1)[1], Supervisor(writable)
    while (ended := os.waitpid(-1, os.WNOHANG))[0] != server:
        if select.select(listeners, [], [], _POLL_SECONDS)[0] and not supervisor.answer(listeners[0]):
            listeners = []
    process_tree.end_descendants()
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _become(
    command: tuple[str, ...], has: Mechanisms, writable: list[str], network: bool, parent: socket.socket
) -> NoReturn:
    try:
        linux.die_with_parent()
        if has.namespaces and has.landlock <= landlock.REFUSES_MOVES:
            namespaces.make_read_only(writable)
            has = has._replace(landlock=0)
        limit = Limits().file_mb * 2**20
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        sandbox = Sandbox(has._replace(namespaces=False, rlimits=False), View([], [], ["/"]), writable, network)
        listener = containment.contain(sandbox, Limits(), "server")
        socket.send_fds(parent, [b"."], [] if listener is None else [listener])
        if listener is not None:
            os.close(listener)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as problem:
        os.write(2, f"{os.path.basename(command[0])}: {problem.strerror}. Check `command`.\n".encode())
    finally:
        os._exit(_NOT_FOUND)
