"""A folder of the user's files, and a server that works on a copy of it."""

import hashlib
import json
import os
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from mcpflow.datasets.files import MAX_FILES, MAX_PROJECT_BYTES
from mcpflow.errors import ConfigError
from mcpflow.execution import copies
from mcpflow.execution.guest import process_tree
from mcpflow.execution.guest.orders import Mechanisms
from mcpflow.execution.interpreters import GUEST
from mcpflow.execution.sandbox import probe_mechanisms
from mcpflow.servers.targets import FIXTURE, Command, Endpoint, ProjectTarget, ServerTarget, Target

# Its home is a new folder, so what is found by way of the user's is named.
_QUIET = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUSERBASE": site.getuserbase()}
_VERSION_MANAGERS = {"ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise", "VOLTA_HOME": ".volta"}


@frozen
class Fixture:
    root: Path
    files: tuple[str, ...]
    empty_folders: tuple[str, ...]

    def read(self, path: str) -> bytes | None:
        return (self.root / path).read_bytes() if path in self.files else None

    @property
    def digests(self) -> dict[str, str]:
        """Without a repository's own files, which differ from clone to clone."""
        paths = (path for path in self.files if ".git" not in path.split("/"))
        return {path: hashlib.sha256(self.read(path) or b"").hexdigest()[:16] for path in paths}


def read_fixture(folder: str | os.PathLike[str]) -> Fixture:
    """A link to a file counts as that file, so that nothing in a copy leads back to the user's own."""
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        problem = "is a file. Give the folder that holds it" if root.exists() else "no such folder. Create it"
        raise ConfigError(f"--fixture {folder}: {problem}; an empty one will do.")
    files, empty, size = list[str](), list[str](), 0

    def fail(problem: OSError) -> None:
        raise ConfigError(f"{problem.filename}: cannot be read ({problem.strerror}). Move it out of the fixture.")

    for parent, folders, names in os.walk(root, onerror=fail):
        empty += [os.path.relpath(parent, root)] * (not folders and not names and parent != str(root))
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_symlink() and path.is_dir():
                raise ConfigError(f"{path}: a link to a folder. Put a copy in its place.")
            if path.is_file():
                if not os.access(path, os.R_OK):
                    fail(OSError(0, "no permission", str(path)))
                files.append(path.relative_to(root).as_posix())
                size += path.stat().st_size
            if len(files) > MAX_FILES or size > MAX_PROJECT_BYTES:
                raise ConfigError(
                    f"--fixture {folder}: over the limit of {MAX_FILES:,} files or {MAX_PROJECT_BYTES >> 20} MiB. "
                    "It is copied again and again: give a folder with a few small files."
                )
    return Fixture(root, tuple(sorted(files)), tuple(sorted(empty)))


def on_fixture(target: Target, folder: str | os.PathLike[str] | None, network: bool, output: Any = None) -> Target:
    """Raises ConfigError where the servers, the fixture and the output do not go together."""
    fixture = None if folder is None else read_fixture(folder)
    if fixture and output is not None and Path(output).expanduser().resolve().is_relative_to(fixture.root.resolve()):
        raise ConfigError(f"{output}: lies in the fixture, which is never changed. Choose another --output.")
    if fixture and len(target.servers) > 1:
        raise ConfigError("A fixture is for one server, and there are several. Choose one with --server-name.")
    for server in target.servers:
        _check(server, fixture)
    return evolve(target, fixture=fixture, network=network)


def _check(server: ServerTarget, fixture: Fixture | None) -> None:
    if fixture and isinstance(server, Endpoint):
        raise ConfigError(f"The server {server.name!r} is a URL, so it cannot work on a copy. Leave out --fixture.")
    if fixture and isinstance(server, ProjectTarget):
        raise ConfigError(f"{server.name} is a dataset, which runs on a copy of its own files. Leave out --fixture.")
    if not fixture and isinstance(server, Command) and FIXTURE in str([server.arguments, server.env, server.cwd]):
        raise ConfigError(f"The server {server.name!r} names {FIXTURE}. Give that folder with --fixture DIR.")


def can_contain(has: Mechanisms | None = None) -> bool:
    has = has or probe_mechanisms()
    return has.seccomp and has.supervision and has.process_tree and bool(has.landlock or has.namespaces)


class FixtureCopy:
    """Its paths stay the same for as long as it lives."""

    def __init__(self, fixture: Fixture) -> None:
        self.fixture = fixture
        self._folder = Path(tempfile.mkdtemp(prefix="mcpflow-")).resolve()
        self.root, self.home = self._folder / "fixture", self._folder / "home"
        self._kept: tuple[Mapping[str, bytes | None], set[str]] = {}, set()
        self.renew()

    def close(self) -> None:
        copies.remove(self._folder)

    def command(self, command: Command, *, network: bool, has: Mechanisms | None = None) -> Command:
        """The command as it runs on this copy, and contained where that can be done."""
        origin = (command.cwd or Path.cwd()).absolute()
        cwd = Path(str(command.cwd).replace(str(Path.cwd() / FIXTURE), FIXTURE).replace(FIXTURE, str(self.root)))
        program, *rest = command.arguments
        arguments = [self._moved(program, origin) if os.sep in program else program]
        arguments += (self._moved(word, origin) for word in rest)
        managers = {name: os.environ.get(name) or str(Path.home() / path) for name, path in _VERSION_MANAGERS.items()}
        env = {"HOME": str(self.home), "TMPDIR": str(self.home / "tmp"), **_QUIET, **managers}
        env |= {"PYTHONPATH": str(origin)} if "-m" in rest else {}
        env |= {name: self._moved(value, origin) for name, value in command.env.items()}
        if can_contain(has):
            settings = json.dumps([has or probe_mechanisms(), [str(self._folder)], network])
            arguments[:0] = [sys.executable, "-I", "-S", str(GUEST / "start.py"), "confined", settings]
        inside = FIXTURE in str(command.cwd)
        cwd = cwd if inside else self.root
        fields: dict[str, Any] = asdict(command) | {"arguments": tuple(arguments), "env": env, "cwd": cwd}
        return _Contained(**fields, shown=str(command))

    def renew(self) -> None:
        """For a new server. Its cache stays, since some take long to fill theirs."""
        try:
            for path in (self.root, *(path for path in self.home.glob("*") if path.name != ".cache")):
                copies.remove(path)
            (self.home / "tmp").mkdir(parents=True)
            self._copy = copies.Copy(self.fixture, {}, self.root)
        except OSError as problem:
            raise ConfigError(f"{self.fixture.root} cannot be copied ({problem}). Free some space.") from None

    def changed_files(self) -> dict[str, bytes | None]:
        return self._copy.changed_files()

    def folders(self) -> set[str]:
        found = (Path(parent, name) for parent, names, _ in os.walk(self.root) for name in names)
        return {path.relative_to(self.root).as_posix() for path in found if path.name != "__pycache__"}

    def keep(self) -> None:
        """What a server has made as it started is not undone by `put_back`."""
        self._kept = self.changed_files(), self.folders()

    def put_back(self) -> bool:
        """Undo the changes under a server that keeps running. False where that would not be sound."""
        files, folders = self._kept
        if self.changed_files() == files and self.folders() == folders:
            return True
        if sys.platform != "linux" or any(path.startswith(f"{self.root}/") for path in _open_files()):
            return False
        with suppress(OSError):
            self._copy.put_back(files)
            for folder in self.folders() - folders:
                copies.remove(self.root / folder)
            for folder in folders:
                (self.root / folder).mkdir(parents=True, exist_ok=True)
            return True
        return False

    def _moved(self, word: str, origin: Path) -> str:
        """A path of the user's must mean the same from the copy, and one inside the fixture must mean the copy."""
        if FIXTURE in word:
            return word.replace(FIXTURE, str(self.root))
        flag, equals, path = word.rpartition("=") if word.startswith("-") else ("", "", word)
        real = Path(os.path.abspath(origin / path))
        if path and real.is_relative_to(self.fixture.root) and (os.sep in path or os.path.exists(real)):
            return f"{flag}{equals}{self.root / real.relative_to(self.fixture.root)}"
        is_a_path = os.path.isfile(real) or (os.sep in path and os.path.exists(real))
        return f"{flag}{equals}{real}" if is_a_path and not os.path.exists(self.root / path) else word


@frozen(kw_only=True)
class _Contained(Command):
    shown: str

    def __str__(self) -> str:
        return self.shown


def _open_files() -> Iterator[str]:
    """Of all the programs that this process has started."""
    for process in process_tree.descendants():
        for number in process_tree.numbered_entries(f"/proc/{process}/fd"):
            with suppress(OSError):
                yield os.readlink(f"/proc/{process}/fd/{number}")
