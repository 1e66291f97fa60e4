"""Restrict a program's files and signals with Landlock.

Each program gets a domain of its own, which also keeps a server out of its workflow's memory and pipes.
"""

import os
import stat
import struct

from .linux import call
from .namespaces import DEVICES, SCRATCH_FOLDERS
from .orders import Sandbox

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE = (1 << 6) | (1 << 11), 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

REFUSES_MOVES = 1
"""The first version refuses every rename and link from one folder to another, whatever its rules allow."""
GUARDS_TRUNCATION = 3
GUARDS_SIGNALS = 6

# The rest of a shared /proc would show the command lines of the user's processes.
_SHARED_PROC = ("/proc/self/", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime")


def version() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, 1)


def restrict(sandbox: Sandbox) -> None:
    level = sandbox.mechanisms.landlock
    # Versions 2 and 3 each added one right to the first thirteen.
    handled = (1 << (12 + min(level, GUARDS_TRUNCATION))) - 1
    write = handled & ~_MAKE_DEVICES
    scopes = _SCOPE_SIGNALS | (_SCOPE_ABSTRACT_SOCKETS if sandbox.network else 0) if level >= GUARDS_SIGNALS else 0

    rules = [(path, write) for path in (*sandbox.writable, *DEVICES)]
    if sandbox.mechanisms.namespaces:
        rules += [("/", _READ), *((path, write) for path in SCRATCH_FOLDERS)]
    else:
        rules += [(path, _READ) for path in (*sandbox.view.readable, *_SHARED_PROC)]
        # Python lists a folder to import from it, also one that had to be split.
        rules += [(path, _READ_FOLDER) for path, shown in sandbox.view.mounts if shown and os.path.isdir(path)]

    attributes = struct.pack("3Q", handled, 0, scopes)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules:
        _allow(ruleset, path, rights)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(handle).st_mode):
        rights &= _FOR_FILES
    call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    os.close(handle)
