"""Give a job a machine of its own: its own processes, network and file system."""

import fcntl
import os
import socket
import struct

from .linux import call
from .orders import Limits, Sandbox

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_BIND, _MOVE, _RECURSIVE, _PRIVATE = 0x1000, 0x2000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_SET_INTERFACE_FLAGS, _INTERFACE_UP = 0x8914, 1

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SCRATCH_FOLDERS = ("/tmp", "/dev/shm")
_DEVICE_LINKS = {"/dev/fd": "", "/dev/stdin": "/0", "/dev/stdout": "/1", "/dev/stderr": "/2"}

# The new root is put together here. Every Linux has this folder, and the job needs nothing from it.
_STAGE = "/proc"


def enter_user_namespace(also: int = _NEW_PIDS) -> None:
    """Gain the right to make namespaces, as the same user. The next child is the first process of a new tree."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NEW_USERS | also)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def fork_as_init() -> int:
    """Fork a child that is process 1 of its own tree: nothing in it can signal the child, or outlive it."""
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    try:
        call("unshare", _NEW_PIDS)
        child = os.fork()
        if child:
            call("setns", own, _NEW_PIDS)
        return child
    finally:
        os.close(own)


def isolate(sandbox: Sandbox, limits: Limits) -> None:
    call("unshare", _NEW_MOUNTS | _NEW_IPC | (0 if sandbox.network else _NEW_NETWORK))
    if not sandbox.network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    _mount("none", "/", None, _RECURSIVE | _PRIVATE)
    _build_root(sandbox, limits)
    os.chdir(_STAGE)
    _mount(".", "/", None, _MOVE)
    os.chroot(".")
    os.chdir("/")


def make_read_only(but: list[str]) -> None:
    """Keep the machine's own file system in view."""
    enter_user_namespace(_NEW_MOUNTS)
    _mount("none", "/", None, _RECURSIVE | _PRIVATE)
    for path in but:
        _mount(path, path, None, _BIND | _RECURSIVE)
    _set_attributes("/", _AT_RECURSIVE, add=_READ_ONLY, root="")
    for path in but:
        _set_attributes(path, 0, remove=_READ_ONLY, root="")
    os.chdir(os.getcwd())  # onto the new mount


def _build_root(sandbox: Sandbox, limits: Limits) -> None:
    _mount("tmpfs", _STAGE, "tmpfs", _NO_SUID)
    for folder in SCRATCH_FOLDERS:
        os.makedirs(_STAGE + folder)
        _mount("tmpfs", _STAGE + folder, "tmpfs", _NO_SUID, f"size={limits.file_mb}m,nr_inodes={limits.files}")
    for path, shown in sandbox.view.mounts:
        if shown:
            _bind(path)
        elif os.path.isdir(_STAGE + path):
            _mount("tmpfs", _STAGE + path, "tmpfs", _NO_SUID)
    for path in (*DEVICES, *sandbox.writable):
        _bind(path)
    for path, target in [*sandbox.view.links, *((path, "/proc/self/fd" + end) for path, end in _DEVICE_LINKS.items())]:
        if not os.path.lexists(_STAGE + path):
            os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
            os.symlink(target, _STAGE + path)
    os.mkdir(_STAGE + "/proc")
    _mount("proc", _STAGE + "/proc", "proc", _NO_SUID | _NO_DEVICES | _NO_EXEC)
    _set_attributes("", _AT_RECURSIVE, add=_READ_ONLY)
    for path in (*SCRATCH_FOLDERS, *sandbox.writable):
        _set_attributes(path, 0, remove=_READ_ONLY)


def _bind(path: str) -> None:
    target = _STAGE + path
    if os.path.isdir(path):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(path):
        return
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.close(os.open(target, os.O_CREAT | os.O_WRONLY))
    _mount(path, target, None, _BIND | _RECURSIVE)


def _mount(source: str, target: str, kind: "str | None", flags: int, options: str = "") -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind and kind.encode(), flags, options.encode())


def _set_attributes(path: str, flags: int, *, add: int = 0, remove: int = 0, root: str = _STAGE) -> None:
    attributes = struct.pack("4Q", add, remove, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(root + path), flags, attributes, len(attributes))
