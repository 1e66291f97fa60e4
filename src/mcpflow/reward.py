"""`Reward`: verdicts as a reward function for reinforcement learning."""

import logging
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from mcpflow.errors import ConfigError
from mcpflow.evaluator import AnyPath, Evaluator
from mcpflow.pipeline.batches import Batches, Target
from mcpflow.textfiles import did_you_mean

logger = logging.getLogger("mcpflow")

Completion = str | bytes | Sequence[Mapping[str, Any]] | None


class Reward(Evaluator):
    """Scores completions as TRL calls a reward function. It takes the arguments of `Evaluator`, and can be pickled.

    Its workers stay warm from its first call until `close`, the end of a `with` block, or the end of the program.
    """

    __name__ = "mcpflow"
    """Trainers log a reward under its function's name."""

    def __init__(self, dataset: AnyPath | None = None, **arguments: Any) -> None:
        super().__init__(dataset, **arguments)
        # A copy may be made in another folder.
        found = os.path.abspath(dataset) if dataset is not None and os.path.exists(dataset) else dataset
        self._arguments = found, arguments
        self._lock = threading.Lock()
        self._release: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), *self._arguments)

    def __exit__(self, *exception: object) -> None:
        self.close()
        super().__exit__(*exception)

    def close(self) -> None:
        """End the workers. A later call starts new ones."""
        with self._lock:
            if self._release:
                self._release()
            self._release = None

    def rows(self) -> list[dict[str, Any]]:
        """A `problem_id` and a `prompt` for each problem. The prompt is a list of messages."""
        self._warm()
        plan = self.dry_run()
        for trouble in (*plan.errors, *plan.notes):
            logger.warning("Left out of the rows: %s", trouble)
        return [
            {
                "problem_id": "/".join([one.dataset, one.workflow, one.task, one.tool]),
                "prompt": [{"role": "user", "content": one.text}],
            }
            for one in plan.prompts
        ]

    def __call__(self, *, completions: Sequence[Completion], problem_id: Sequence[str], **_: Any) -> list[float | None]:
        """The `ToolResult.reward` of each completion, in order. None stands for trouble that is not the model's."""
        if isinstance(completions, str | bytes) or isinstance(problem_id, str):
            raise ConfigError("`completions` and `problem_id` must be lists. Put a single one into a list.")
        if len(completions) != len(problem_id):
            raise ConfigError(
                f"There are {len(completions)} completions and {len(problem_id)} of `problem_id`. Give one for each."
            )
        replies, batches = list(map(_text, completions)), self._warm()
        if replies:
            batches.admit(replies)
        targets = {one: self._target(batches, one) for one in dict.fromkeys(map(str, problem_id))}
        chosen = [targets[str(one)] for one in problem_id]
        items = [(target, reply) for target, reply in zip(chosen, replies, strict=True) if target]
        results = batches.start(items, brief=True).results()
        for result in (one for one in results if one.reward is None):
            why = result.error or next((one.message for one in result.stages.values() if one.status == "error"), "")
            logger.warning("No reward for %s: %s", result.name, why or f"the stage {result.evidence} did not run")
        rewards = (result.reward for result in results)
        return [next(rewards) if target else None for target in chosen]

    def _warm(self) -> Batches:
        with self._lock:
            if self._release is None:
                self._release = weakref.finalize(self, self._resources.__enter__().__exit__)
        return self._resources.batches()

    def _target(self, batches: Batches, problem_id: str) -> Target | None:
        """None where the project does not work here."""
        projects = [project for dataset in self._resources.datasets for project in dataset.projects]
        starts = {
            f"{one.dataset}/{one.workflow_id}/{task}/": (one, task) for one in projects for task in self._plan.tasks
        }
        start = max(filter(problem_id.startswith, starts), key=len, default=None)
        if start is None:
            raise ConfigError(
                f"There is no problem {problem_id!r}. Take the ids from `rows()`: each has the form {min(starts)}…"
            )
        project, task = starts[start]
        surveys, errors = batches.surveys([project], task)
        if errors:
            logger.warning("No reward for %s: %s", problem_id, errors[0])
            return None
        survey, name = surveys[project], problem_id.removeprefix(start)
        if name not in survey.problems:
            advice = survey.unsuitable or did_you_mean(name, survey.problems)
            raise ConfigError(f"There is no problem {problem_id!r}. {advice}")
        return Target(project, survey, name)


def _rebuilt(kind: type[Reward], dataset: AnyPath | None, arguments: dict[str, Any]) -> Reward:
    return kind(dataset, **arguments)


def _text(completion: Any) -> str:
    """Of a conversation, the last that the model said."""
    if completion is None or isinstance(completion, str):
        return completion or ""
    if isinstance(completion, bytes):
        return completion.decode(errors="replace")
    if isinstance(completion, Mapping):
        completion = [completion]
    if not isinstance(completion, Sequence) or not all(isinstance(one, Mapping) for one in completion):
        raise ConfigError(f"A completion must be text or a list of messages, not {type(completion).__name__}.")
    said = [one.get("content") for one in completion if one.get("role", "assistant") == "assistant"]
    content = said[-1] if said else None
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, Mapping))
    return _text(content)
