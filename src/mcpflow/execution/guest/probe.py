"""Print which mechanisms work on this machine. Each is tried for real, in a process that is then thrown away."""

import json
import os
import socket
from collections.abc import Callable

from . import containment, landlock, linux, namespaces, seccomp
from .orders import Limits, Mechanisms, Sandbox, View
from .supervisor import Supervisor

_NOTHING_SHOWN = Sandbox(Mechanisms(), View([], [], []), [], network=False)


def main() -> None:
    mechanisms = Mechanisms(
        namespaces=_works(_try_namespaces),
        landlock=landlock.version() if _works(_try_landlock) else 0,
        seccomp=_works(_try_seccomp),
        supervision=_works(_try_supervision),
        rlimits=_works(lambda: containment.set_rlimits(Limits())),
        process_tree=_works(linux.adopt_orphans) and os.path.isdir("/proc/self/task"),
    )
    print(json.dumps(mechanisms))


def _works(attempt: Callable[[], object], fork: Callable[[], int] = os.fork) -> bool:
    child = fork()
    if not child:
        status = 1
        try:
            status = int(attempt() is False)
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def _try_namespaces() -> bool:
    namespaces.enter_user_namespace()
    return _works(lambda: _works(lambda: namespaces.isolate(_NOTHING_SHOWN, Limits()), namespaces.fork_as_init))


def _try_landlock() -> None:
    linux.drop_privileges()
    landlock.restrict(_NOTHING_SHOWN._replace(mechanisms=Mechanisms(landlock=landlock.version())))


def _try_seccomp() -> None:
    linux.drop_privileges()
    seccomp.install(Mechanisms(seccomp=True), network=False)


def _try_supervision() -> bool:
    ours, theirs = socket.socketpair()

    def bind_under_supervision() -> None:
        ours.close()
        linux.drop_privileges()
        listener = seccomp.install(Mechanisms(seccomp=True, supervision=True), network=False)
        assert listener is not None
        socket.send_fds(theirs, [b"."], [listener])
        os.close(listener)
        socket.socket().bind(("127.0.0.1", 0))

    def fork_and_supervise() -> int:
        if child := os.fork():
            theirs.close()
            (listener,) = socket.recv_fds(ours, 1, 1)[1]
            Supervisor([]).answer(listener, wait=True)
            os.close(listener)
        return child

    return _works(bind_under_supervision, fork_and_supervise)
