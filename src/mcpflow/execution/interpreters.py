"""A Python that project code runs on, and how to start guest code on it."""

import json
import os
import site
import subprocess
from pathlib import Path

from attrs import frozen

from mcpflow.errors import ExecutionError

GUEST = Path(__file__).resolve().parent / "guest"


@frozen(kw_only=True, eq=False)
class Interpreter:
    python: str
    versions: dict[str, str]
    """Of "python", and of every installed package."""
    prefixes: list[str]
    import_path: list[str]


def guest_command(python: str, module: str, *arguments: str) -> list[str]:
    return [python, str(GUEST / "start.py"), module, *arguments]


def base_variables(python: str) -> dict[str, str]:
    """The environment variables that every guest process starts from. Nothing private is among them."""
    variables = {
        "PATH": os.pathsep.join([os.path.dirname(python), "/usr/local/bin", "/usr/bin", "/bin"]),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONUSERBASE": site.getuserbase(),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "FASTMCP_SHOW_SERVER_BANNER": "false",
        "FASTMCP_SHOW_CLI_BANNER": "false",
        # Drawing one traceback takes as long as twenty calls.
        "FASTMCP_ENABLE_RICH_TRACEBACKS": "false",
        "FASTMCP_ENABLE_RICH_LOGGING": "false",
        # A thread for each core would use up the sandbox's limits on a large machine, and does not survive a fork.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return variables | {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "TZ") if name in os.environ}


def ask_guest(python: str, module: str) -> str:
    """What a guest module prints."""
    try:
        done = subprocess.run(
            guest_command(python, module), env=base_variables(python), stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as problem:
        raise ExecutionError(f"{python} cannot be started ({problem.strerror}). Check this Python.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ExecutionError(f"{python} exited with status {done.returncode} ({cause}). Check this Python.")
    # A site customisation may print before the guest does.
    return done.stdout.decode(errors="replace").strip().rpartition("\n")[2]


def describe(python: str) -> Interpreter:
    return Interpreter(**json.loads(ask_guest(python, "describe")))
