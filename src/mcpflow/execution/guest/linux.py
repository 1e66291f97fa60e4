"""The Linux calls that Python does not offer."""

import ctypes
import os
import signal
import struct
import sys
from typing import Any

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522

IS_LINUX = sys.platform == "linux"

_libc = ctypes.CDLL(None, use_errno=True) if IS_LINUX else None


def call(function: str, *arguments: Any) -> int:
    """Call a function of the C library. Raises OSError where it fails."""
    if _libc is None:
        raise OSError(f"{function} needs Linux")
    # Variadic functions read whole registers, so a plain C int would leave their upper half to chance.
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, so that none can slip out of the tree."""
    call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    call("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def hide_from_peers() -> None:
    """Close this process's memory and open files to other processes of the same user."""
    call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability, root's too, and every way of gaining one."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0)), bytes(24))
