"""Refuse the system calls that reach past a program's other restrictions."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import socket
import struct

from .file_calls import CHANGING, MOVING
from .landlock import GUARDS_SIGNALS, GUARDS_TRUNCATION, REFUSES_MOVES
from .linux import call
from .orders import Mechanisms
from .syscalls import ARCHITECTURE, NUMBERS

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ASK_KEEPER, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE, _ABSENT, _PRETEND = _FAIL | errno.EPERM, _FAIL | errno.ENOSYS, _FAIL
_SET_FILTER, _NEW_LISTENER = 1, 8
_X32_CALLS = 0x40000000
_NEW_USERS, _SET_DUMPABLE = 0x10000000, 4
_AF_NETLINK, _MSG_FASTOPEN, _SOCKET_TYPE = 16, 0x20000000, 0xF
_SET_OWNER = (8, 15)
_SET_SOCKET_OWNER = (0x8901, 0x8902)
_SET_FILE_ATTRIBUTES = (0x40086602, 0x401C5820)

_NEVER = (
    *("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "unshare", "setns", "open_by_handle_at"),
    *("bpf", "perf_event_open", "userfaultfd", "keyctl", "add_key", "request_key", "syslog"),
)
# Libraries fall back on older calls when these seem absent. The first two cannot be inspected, and the others take
# memory that no limit counts.
_SEEM_ABSENT = ("clone3", "io_uring_setup", "memfd_create", "memfd_secret", "shmget")
_SHARED_IPC = ("shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl", "semget", "semop", "semtimedop", "semctl")
_ON_A_PROCESS = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
# Landlock does not cover these. Unless the keeper makes them, they succeed without effect: copying a file calls them.
_FILE_METADATA = (
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown", "fchownat", "file_setattr"),
    *("utime", "utimes", "futimesat", "utimensat", "setxattr", "lsetxattr", "fsetxattr", "setxattrat"),
    *("removexattr", "lremovexattr", "fremovexattr", "removexattrat"),
)
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")

_Code = list[tuple[int, int, int, int]]


def install(mechanisms: Mechanisms, network: bool) -> int | None:
    """Filter this process and its descendants. Returns where the calls arrive that the keeper must answer, if any."""
    code = _compile(mechanisms, network)
    buffer = ctypes.create_string_buffer(code)
    supervised = mechanisms.supervision and not mechanisms.namespaces
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    listener = call("syscall", NUMBERS["seccomp"], _SET_FILTER, _NEW_LISTENER if supervised else 0, program)
    return listener if supervised else None


@functools.cache
def _compile(mechanisms: Mechanisms, network: bool) -> bytes:
    if ARCHITECTURE is None:
        raise OSError(f"no table of system calls for {os.uname().machine}")
    rules = {name: _then(_REFUSE) for name in _NEVER} | {name: _then(_ABSENT) for name in _SEEM_ABSENT}
    # It takes disk faster than the meter reads. On this error alone, the C library writes the blocks instead.
    rules["fallocate"] = _then(_FAIL | errno.EOPNOTSUPP)
    rules["clone"] = _refuse_flag(0, _NEW_USERS)
    rules["prctl"] = _refuse_if(0, _SET_DUMPABLE)  # it would hide a program from the keeper's meter
    rules["socket"] = _refuse_unless(0, socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _AF_NETLINK)
    if not mechanisms.namespaces:
        rules |= _on_a_shared_machine(mechanisms) | _on_a_shared_network(mechanisms, network)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURE), *_then(_ABSENT)]
    code += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), *_then(_ABSENT)]
    for name, rule in rules.items():
        if name in NUMBERS:
            code += [(_IF_EQUAL, 0, len(rule) + 1, NUMBERS[name]), *rule, *_then(_ALLOW)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*code, *_then(_ALLOW)])


def _on_a_shared_machine(mechanisms: Mechanisms) -> dict[str, _Code]:
    rules = {name: _then(_REFUSE) for name in (*_SHARED_IPC, "mq_open", "mq_unlink", "ioprio_set")}
    rules |= {name: _then(_PRETEND) for name in _FILE_METADATA}
    if mechanisms.supervision:
        moving = MOVING if mechanisms.landlock == REFUSES_MOVES else ()
        rules |= {name: _then(_ASK_KEEPER) for name in (*CHANGING, *moving)}
    rules |= {name: _refuse_unless(0, 0) for name in _ON_A_PROCESS}
    rules["setpriority"] = _refuse_unless(0, os.PRIO_PROCESS) + _refuse_unless(1, 0)
    rules["ioctl"] = _refuse_if(1, *_SET_FILE_ATTRIBUTES, *_SET_SOCKET_OWNER)
    if mechanisms.landlock < GUARDS_TRUNCATION:
        rules["truncate"] = _then(_REFUSE)
    if mechanisms.landlock < GUARDS_SIGNALS and mechanisms.supervision:
        rules |= {name: _then(_ASK_KEEPER) for name in SIGNALLING}
        rules |= {"pidfd_send_signal": _then(_ABSENT), "fcntl": _refuse_if(1, *_SET_OWNER)}
    return rules


def _on_a_shared_network(mechanisms: Mechanisms, network: bool) -> dict[str, _Code]:
    # A datagram needs no connection, so only streams are let through.
    streams = [_argument(1), (_AND, 0, 0, _SOCKET_TYPE), (_IF_EQUAL, 1, 0, socket.SOCK_STREAM), *_then(_REFUSE)]
    if network:
        # The machine's own Unix sockets, such as Docker's, are no part of the network.
        return {"socket": _refuse_unless(0, socket.AF_INET, socket.AF_INET6, _AF_NETLINK), "socketpair": streams}
    families = _refuse_unless(0, socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)
    addressing = _then(_ASK_KEEPER if mechanisms.supervision else _REFUSE)
    return {
        "socket": families + streams + _refuse_unless(2, 0, socket.IPPROTO_TCP),
        "socketpair": streams,
        "bind": addressing,
        "connect": addressing,
        "sendto": _refuse_flag(3, _MSG_FASTOPEN),
        "sendmsg": _refuse_flag(2, _MSG_FASTOPEN),
        "sendmmsg": _refuse_flag(3, _MSG_FASTOPEN),
    }


def _then(action: int) -> _Code:
    return [(_RETURN, 0, 0, action)]


def _argument(index: int) -> tuple[int, int, int, int]:
    return (_LOAD, 0, 0, 16 + 8 * index)


def _refuse_flag(index: int, flag: int) -> _Code:
    return [_argument(index), (_IF_ANY_BIT, 0, 1, flag), *_then(_REFUSE)]


def _refuse_if(index: int, *values: int) -> _Code:
    return [_argument(index), *(step for value in values for step in [(_IF_EQUAL, 0, 1, value), *_then(_REFUSE)])]


def _refuse_unless(index: int, *values: int) -> _Code:
    tests = [(_IF_EQUAL, len(values) - position, 0, value) for position, value in enumerate(values)]
    return [_argument(index), *tests, *_then(_REFUSE)]
