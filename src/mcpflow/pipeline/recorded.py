"""The replies that ship with the example. They are known, so they may run where there is no sandbox."""

from collections.abc import Iterable
from functools import cache

from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import Project
from mcpflow.generation.replies import SavedReply, read_replies
from mcpflow.locations import bundled_datasets

RECORDED_REPLIES = bundled_datasets() / "example.replies.jsonl"


@cache
def recorded_replies() -> tuple[SavedReply, ...]:
    return read_replies(RECORDED_REPLIES)


def is_the_example(project: Project) -> bool:
    return project.digest == _example_digest()


def are_recorded(project: Project, replies: Iterable[str]) -> bool:
    return is_the_example(project) and set(replies) <= {saved.reply for saved in recorded_replies()}


@cache
def _example_digest() -> str:
    return load_project(bundled_datasets() / "example", "example").digest
