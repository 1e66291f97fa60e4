"""Put a freshly forked program under every restriction that the machine offers."""

from __future__ import annotations

import resource

from . import landlock, linux, seccomp
from .orders import Limits, Sandbox

_MB = 2**20


def contain(sandbox: Sandbox, limits: Limits, role: str) -> int | None:
    """Returns where the system calls arrive that the keeper must answer, if there are any."""
    mechanisms = sandbox.mechanisms
    if mechanisms.namespaces and mechanisms.landlock == landlock.REFUSES_MOVES:
        mechanisms = mechanisms._replace(landlock=0)  # the mounts guard the files without it
    if mechanisms.rlimits:
        set_rlimits(limits)
    if mechanisms.namespaces or mechanisms.landlock or mechanisms.seccomp:
        linux.drop_privileges()
    if role == "workflow" and mechanisms.namespaces and not mechanisms.landlock:
        # Nothing else would keep its server out of its memory.
        linux.hide_from_peers()
    if mechanisms.landlock:
        landlock.restrict(sandbox)
    return seccomp.install(mechanisms, sandbox.network) if mechanisms.seccomp else None


def set_rlimits(limits: Limits) -> None:
    # Not the address space: threads and allocators reserve far more of it than they use.
    caps = {resource.RLIMIT_DATA: limits.memory_mb, resource.RLIMIT_FSIZE: limits.file_mb, resource.RLIMIT_CORE: 0}
    for kind, megabytes in caps.items():
        _, hard = resource.getrlimit(kind)
        cap = megabytes * _MB if hard == resource.RLIM_INFINITY else min(megabytes * _MB, hard)
        resource.setrlimit(kind, (cap, cap))
