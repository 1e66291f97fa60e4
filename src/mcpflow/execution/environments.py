"""Build environments with uv, and find them again. The project itself is never installed into one."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import attrs

from mcpflow.credentials import credentials_in
from mcpflow.datasets.records import Project
from mcpflow.errors import DatasetError, ExecutionError
from mcpflow.execution.copies import Copy
from mcpflow.execution.interpreters import Interpreter, describe
from mcpflow.execution.requirements import HELPERS, OLDEST_PYTHON, Requirements, read_requirements
from mcpflow.locations import cache_dir
from mcpflow.redaction import Redactor
from mcpflow.textfiles import loads, write_atomically

logger = logging.getLogger(__name__)

CLOSED = "mcpflow was closed while this was running."

_UNREACHABLE = re.compile(r"Failed to fetch|error sending request|dns error|Connection refused|timed out", re.I)
# These would send uv to another environment, or away from the chosen Python and the lock.
_OVERRULED = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_PROJECT", "UV_SYSTEM_PYTHON", "UV_LOCKED", "UV_LINK_MODE")
_THIS_INTERPRETER = "or install the packages beside mcpflow and set `runner: python` under e2e_config"


class _UvError(Exception):
    def __init__(self, output: bytes) -> None:
        super().__init__(complaint_of(output))
        self.undated = b"missing an upload date" in output


class Environments:
    """Safe from several threads, and beside other processes that use the same cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()

    def get(self, project: Project) -> Interpreter:
        requirements = read_requirements(project)
        home = cache_dir("environments").resolve() / requirements.key
        try:
            return _finished(home) or self._build_once(requirements, home)
        except OSError as problem:
            raise ExecutionError(
                f"{home}: an environment cannot be made here ({problem.strerror}). "
                "Free some space, or set MCPFLOW_CACHE_DIR to a folder that you can write."
            ) from None

    def _build_once(self, requirements: Requirements, home: Path) -> Interpreter:
        import filelock

        home.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(home / "lock")
        try:
            with lock.acquire(cancel_check=lambda: self._closed):
                return _finished(home) or self._build(requirements, home)
        except filelock.Timeout:
            raise ExecutionError(CLOSED) from None

    def _build(self, requirements: Requirements, home: Path) -> Interpreter:
        logger.info("Building the environment of %s. Later runs reuse it.", requirements.root)
        for leftover in home.glob("env-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        # A new name each time: the uv of a build that was killed may still be writing to the old one.
        folder = Path(tempfile.mkdtemp(prefix="env-", dir=home))
        try:
            folder.chmod(0o755)
            python = self._make_empty(requirements, folder)
            self._install(requirements, folder, python)
            interpreter = describe(python)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        write_atomically(home / "ready.json", json.dumps(attrs.asdict(interpreter)))
        return interpreter

    def _make_empty(self, requirements: Requirements, folder: Path) -> str:
        wanted = f"{requirements.python},{OLDEST_PYTHON}" if requirements.python else sys.executable
        try:
            self._uv(folder, folder, "venv", "--no-project", "--python", wanted, str(folder))
        except _UvError as problem:
            raise DatasetError(
                f"{requirements.root / 'pyproject.toml'}: no suitable Python (requires-python is "
                f"{requirements.python or 'met'}, and mcpflow needs {OLDEST_PYTHON}): {problem}. "
                "Install one and put it on the PATH, or relax requires-python."
            ) from None
        return str(folder / "bin" / "python")

    def _install(self, requirements: Requirements, folder: Path, python: str) -> None:
        root, source = requirements.root, "uv.lock" if requirements.locked else requirements.listed_in
        try:
            if requirements.locked:
                self._sync(requirements, folder, python)
            else:
                self._resolve(requirements, folder, python)
            self._add_helpers(root, folder, python)
        except _UvError as problem:
            if _UNREACHABLE.search(str(problem)):
                raise DatasetError(
                    f"{root / source}: a package index cannot be reached: {problem}. "
                    f"Check the network and the indexes under [tool.uv], {_THIS_INTERPRETER}."
                ) from None
            if problem.undated:
                raise DatasetError(
                    f"{root / source}: exclude-newer rules out every package, as the index gives no upload dates. "
                    "Pin each dependency with == or remove exclude-newer."
                ) from None
            raise DatasetError(
                f"{root / source}: the requirements cannot be installed: {problem}. Correct them, {_THIS_INTERPRETER}."
            ) from None

    def _sync(self, requirements: Requirements, folder: Path, python: str) -> None:
        """As `uv run` does, this brings a lock up to date with `pyproject.toml`, but only on a copy."""
        command = ["sync", "--no-install-workspace", "--no-editable", "--python", python, "--compile-bytecode"]
        command += [] if requirements.with_dev_group else ["--no-default-groups"]
        try:
            self._uv(requirements.root, folder, *command, "--locked" if requirements.can_relock else "--frozen")
        except _UvError as problem:
            if "--locked" not in str(problem):
                raise
            with tempfile.TemporaryDirectory(prefix="mcpflow-") as scratch:
                Copy(requirements.project, {}, Path(scratch))
                self._uv(Path(scratch), folder, *command)

    def _resolve(self, requirements: Requirements, folder: Path, python: str) -> None:
        command = ["pip", "install", "--no-editable", "--requirements", requirements.listed_in, "--python", python]
        command += ["--compile-bytecode", *(["--group", "dev"] if requirements.with_dev_group else [])]
        try:
            self._uv(requirements.root, folder, *command)
        except _UvError as problem:
            if not (requirements.pinned and problem.undated):
                raise
            logger.info("The index gives no upload dates, so %s is installed by its exact versions.", requirements.root)
            self._uv(requirements.root, folder, *command, "--exclude-newer", "false")

    def _add_helpers(self, root: Path, folder: Path, python: str) -> None:
        installed = describe(python).versions
        pins = folder / "installed.txt"
        pins.write_text("".join(f"{name}=={version}\n" for name, version in installed.items() if name != "python"))
        command = ["pip", "install", "--python", python, "--constraints", pins.as_uri(), "--compile-bytecode", *HELPERS]
        try:
            self._uv(root, folder, *command)
        except _UvError:
            # The project's own index, or its cut-off date, need not offer them.
            self._uv(folder, folder, *command)

    def _uv(self, cwd: Path, environment: Path, *arguments: str) -> None:
        import uv

        variables = {name: value for name, value in os.environ.items() if name not in _OVERRULED}
        variables["UV_PROJECT_ENVIRONMENT"] = str(environment)
        with self._lock:
            if self._closed:
                raise ExecutionError(CLOSED)
            process = subprocess.Popen(
                [uv.find_uv_bin(), "--no-progress", "--color", "never", *arguments],
                cwd=cwd,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                # Ctrl-C is ours to handle: a uv that died of it would look like a broken dataset.
                start_new_session=True,
            )
            self._running.add(process)
        try:
            output, _ = process.communicate()
        finally:
            process.kill()
            with self._lock:
                self._running.discard(process)
        if self._closed:
            raise ExecutionError(CLOSED)
        if process.returncode:
            raise _UvError(output)


def complaint_of(output: bytes) -> str:
    """What uv said, as one line without the login of any index."""
    *_, error = re.split(r"(?m)^(?:error:|\s*×)", output.decode(errors="replace"), maxsplit=1)
    words = re.sub(r"[│├╰─▶]", " ", error).split()
    mask = Redactor(secret for word in words if "://" in word for secret in credentials_in(word))
    return mask.text(" ".join(words))[:1000].rstrip(".")


def _finished(home: Path) -> Interpreter | None:
    try:
        interpreter = Interpreter(**loads((home / "ready.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    # The cache may have been moved, or the Python under it removed.
    is_whole = Path(interpreter.python).is_relative_to(home) and os.path.exists(interpreter.python)
    return interpreter if is_whole else None
