"""Work out which files contained code may read: the system and its Python, less what must stay secret."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mcpflow.execution.guest.orders import View
from mcpflow.execution.interpreters import GUEST, Interpreter

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/sys/devices/system/cpu")
# Named one by one: the rest of /etc holds passwords and keys, which root reads even without its capabilities.
_SETTINGS = (
    *("alternatives", "ld.so.cache", "localtime", "timezone", "passwd", "group", "nsswitch.conf", "mime.types"),
    *("hosts", "resolv.conf", "services", "protocols", "os-release", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
)
# A prefix itself may be a folder of the user's, as after `python -m venv .`.
_IN_A_PREFIX = ("bin", "lib", "lib64", "share", "ssl", "pyvenv.cfg")
_USERS_CODE = ("/usr/src", "/usr/local/src", "/usr/local/etc")


def plan_view(interpreter: Interpreter, project: Path, others: Iterable[Path]) -> View:
    """The project and the `others` are unreadable wherever they lie, apart from the environment's own folders."""
    secret = [project, *others]
    wanted = [
        *_SYSTEM,
        *(f"/etc/{name}" for name in _SETTINGS),
        *(os.path.join(prefix, name) for prefix in interpreter.prefixes for name in _IN_A_PREFIX),
        *interpreter.import_path,
        *filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
        os.path.realpath(interpreter.python),
        str(GUEST),
    ]
    real = {path: os.path.realpath(path) for path in wanted if os.path.exists(path)}
    is_shown = dict.fromkeys(real.values(), True)
    # With `runner: python`, the project may be installed in the environment, as a copy or as a folder on its path.
    installed = [os.path.join(entry, "mcp_server") for entry in interpreter.import_path]
    linked = [entry for entry in interpreter.import_path if Path(entry).resolve() == project.resolve() / "src"]
    is_shown |= {os.path.realpath(path): False for path in (*_USERS_CODE, *installed, *linked, *map(str, secret))}

    mounts: list[tuple[str, bool]] = []
    for path in sorted(is_shown, key=lambda path: Path(path).parts):
        inherited = next((shown for parent, shown in reversed(mounts) if _is_inside(path, parent)), False)
        if is_shown[path] != inherited:
            mounts.append((path, is_shown[path]))
    covered = [path for path, shown in mounts if not shown]
    return View(
        mounts=mounts,
        links=sorted((path, target) for path, target in real.items() if path != target),
        readable=[part for path, shown in mounts if shown for part in _split(path, covered)],
    )


def _is_inside(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def _split(tree: str, covered: list[str]) -> Iterator[str]:
    """The largest parts of a tree that hold nothing covered."""
    if not any(_is_inside(path, tree) and os.path.exists(path) for path in covered):
        yield tree
    elif os.access(tree, os.R_OK):
        for entry in sorted(Path(tree).iterdir()):
            if str(entry) not in covered and not entry.is_symlink():
                yield from _split(str(entry), covered)
