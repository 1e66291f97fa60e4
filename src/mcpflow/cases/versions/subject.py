"""One running version of a server, and what each call is seen to do, free of this machine, this day and secrets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self
from urllib.parse import quote

from attrs import evolve, frozen

from mcpflow.cases.versions.clock import Present
from mcpflow.cases.versions.edits import capped, edits, without_sizes
from mcpflow.cases.versions.hosts import Host
from mcpflow.differential.decode import LOGS, SCRATCH, read_blocks, read_content
from mcpflow.errors import ConfigError, ExecutionError
from mcpflow.portable.links import ROOT, Bindings
from mcpflow.portable.values import decoded, leaves, with_texts
from mcpflow.wire.call import Call, as_json, json_or_text, why_failed
from mcpflow.wire.server import ServerStartError
from mcpflow.wire.steps import Step

# A repository's objects and index hold the time. Its refs show the same changes.
_UNTELLING = re.compile(rf"{SCRATCH}|{LOGS}|(^|/)\.git/(objects/|index$)")
_MAX_FILES_READ = 40


@frozen
class Seen:
    call: Call
    outcome: dict[str, Any]
    """`result` or `error`, and where there are any, a further `text` and the edits to `files`."""

    @property
    def wrote(self) -> bool:
        return "files" in self.outcome

    @property
    def words(self) -> str:
        answer = self.outcome.get("error", self.outcome.get("result"))
        return ("\n".join(leaf for _, leaf in leaves(answer) if isinstance(leaf, str)) or as_json(answer))[:1000]


class Subject:
    def __init__(self, host: Host, hash_seed: int = 0, secrets: Mapping[str, str] | None = None) -> None:
        """`secrets` are the values that the user gave, each with what stands for it."""
        self.host = host
        self._secrets = secrets or {}
        self._instance = host.instance(hash_seed)
        self._spent, self._has_written = True, False
        self._read = lru_cache(maxsize=8)(read_content)
        self._sent = ""
        self.listing: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        try:
            self.reset()
        except BaseException:
            self._instance.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._instance.close()

    def spend(self) -> None:
        """It may have something in its memory, so the next reset starts it again."""
        self._spent = True

    def reset(self) -> None:
        if self._spent or (self._has_written and not self._instance.put_back()):
            self._present = Present(lambda text: text in self._sent or text in self._fixtures_text)
            try:
                listing = self._instance.start()
            except ExecutionError as problem:
                raise ConfigError(str(problem)) from None
            except ServerStartError as problem:
                said = self.host.redactor.text(f"{problem.reason}.\n{problem.stderr.strip()[-3000:]}")
                raise ConfigError(f"The server {self.host.name!r} did not start: {said}") from None
            self.listing = self.portable(listing)
            self._schemas = {tool["name"]: tool.get("outputSchema") for tool in listing}
        self._spent, self._has_written, self._sent = False, False, ""
        self._files, self._folders = self._instance.changed_files(), self._instance.folders()

    def call(self, tool: str, arguments: dict[str, Any]) -> Seen:
        self._sent += as_json(arguments)
        try:
            call = self._instance.call(tool, self._inward(arguments))
        except ExecutionError as problem:
            call = Call(tool=tool, lost=str(problem))
        self._spent |= call.result is None
        failure = self.portable(why_failed(call, self._schemas.get(tool)))
        call = evolve(call, arguments=arguments, result=self.portable(call.result), lost=self.portable(call.lost))
        outcome: dict[str, Any] = {"error": call.text if call.is_error and call.text else failure}
        if not failure:
            outcome = {
                "result": decoded(call.data) if call.structured is not None else self.portable(read_blocks(call.data))
            }
            if call.structured is not None and not _spells(call):
                outcome["text"] = json_or_text(call.text)
        files = self._edits()
        outcome = without_sizes(self._present.masked(outcome), self._files.values())
        if files:
            outcome["files"] = files
        return Seen(call, capped(outcome))

    def play(self, steps: Sequence[Step], *, in_memory: bool) -> Iterator[Seen]:
        """From the fixture as it was. `in_memory` says that the steps leave something in the server's memory."""
        self.reset()
        self._spent, bindings = in_memory, Bindings(ROOT)
        for step in steps:
            seen = self.call(step.tool, bindings.resolve(step.arguments))
            bindings.learn(step.gives, seen.call.arguments, seen.call.data)
            yield seen
            if seen.call.result is None:
                return

    @property
    def paths(self) -> tuple[list[str], list[str]]:
        """The files and the folders that there are now, the fixture's first."""
        files = dict.fromkeys([*(self.host.files.files if self.host.files else ()), *self._files])
        there = [path for path in files if self._files.get(path, b"") is not None and not _UNTELLING.search(path)]
        return there, sorted(folder for folder in self._folders if not re.search(r"(^|/)\.", folder))

    def contents(self) -> dict[str, Any]:
        paths = [path for path in self.paths[0] if not re.search(r"(^|/)\.git/|\.py$|^(pyproject|testcases)\.", path)]
        return {path: self.portable(self._content(path, self._files)) for path in paths[:_MAX_FILES_READ]}

    @cached_property
    def _fixtures_text(self) -> str:
        paths = self.host.files.files[:_MAX_FILES_READ] if self.host.files else ()
        return as_json({path: self._content(path, {}) for path in paths})

    def _content(self, path: str, changed: Mapping[str, bytes | None]) -> Any:
        data = changed[path] if path in changed else self.host.files.read(path) if self.host.files else None
        return self._read(path, data, changed.get(f"{path}-wal"))

    def _edits(self) -> dict[str, Any]:
        before, now, folders = self._files, self._instance.changed_files(), self._instance.folders()
        touched = {path.removesuffix("-wal") for path in {*before, *now} if before.get(path, 0) != now.get(path, 0)}
        found = {
            path: edits(self._content(path, before), self._content(path, now), self._masked)
            for path in sorted(touched)
            if not _UNTELLING.search(path)
        }
        for folder in sorted(folders ^ self._folders):
            if not _UNTELLING.search(f"{folder}/") and not any(path.startswith(f"{folder}/") for path in touched):
                found[f"{folder}/"] = "created" if folder in folders else "deleted"
        self._has_written |= bool(touched or folders != self._folders)
        self._files, self._folders = now, folders
        return {self._masked(path): self.portable(edit) for path, edit in found.items() if edit}

    def _masked(self, value: Any) -> Any:
        return self._present.masked(self.portable(value))

    def portable(self, value: Any) -> Any:
        """A value as a snapshot may hold it."""
        pattern, names = _stand_ins(tuple(self._instance.places.items()), tuple(self._secrets.items()))
        return self.host.redactor.value(with_texts(value, lambda text: pattern.sub(lambda one: names[one[0]], text)))

    def _inward(self, arguments: dict[str, Any]) -> Any:
        for real, name in {**self._instance.places, **self._secrets}.items():
            arguments = with_texts(arguments, lambda text, real=real, name=name: text.replace(name, real))  # type: ignore[misc]
        return arguments


@lru_cache(maxsize=16)
def _stand_ins(
    places: tuple[tuple[str, str], ...], secrets: tuple[tuple[str, str], ...]
) -> tuple[re.Pattern[str], dict[str, str]]:
    """A pattern for the paths and the secrets, and what stands for each."""
    telling = {path: name for path, name in places if path.count("/") > 1 or len(path) > 4}
    names = {**{quote(path): name for path, name in telling.items()}, **telling}
    paths = (rf"(?<![\w.-]){re.escape(path)}(?![\w-])" for path in sorted(names, key=len, reverse=True))
    return re.compile("|".join([*(re.escape(one) for one, _ in secrets), *paths, "(?!)"])), names | dict(secrets)


def _spells(call: Call) -> bool:
    """Whether the text says no more than the structured content."""
    spelled, data = [json_or_text(text) for text in call.texts], decoded(call.data)
    members = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    return any(spelled in ([], one, [decoded(one)]) or call.text == one for one in (data, call.structured, *members))
