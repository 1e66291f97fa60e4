"""What goes into a release, and in what order it is built."""

from fnmatch import fnmatchcase
from functools import cache
from graphlib import TopologicalSorter

from pydantic import BaseModel, Field


class Job(BaseModel):
    minutes: int = Field(ge=1)
    after: list[str] = []  # the jobs that must have finished first; a name may repeat


def packaged_files(paths: list[str], ignore: list[str]) -> list[str]:
    """Return the paths of the files that are not ignored, in the given order, with any repeats.

    A path is names separated by "/": its folders, then the file. Raise ValueError if any such name is empty.
    A file is ignored if it, or any folder above it, is excluded. Whether one file or folder is excluded is decided
    by the last rule that matches it; if none does, it is not.

    Each line of `ignore`, unstripped, is a rule unless it starts with "#". Take it apart in this order. One leading
    "!" makes a rule that includes instead of excluding. One trailing "/" makes it match only folders. If what is
    left has no "/", it is matched against the last name of the file or folder, at any depth. Otherwise one leading
    "/" is dropped, and its segments are matched against all the names from the top.
    In a segment, "*" stands for any characters or none, a leading dot too, and "?" for exactly one; every other
    character, brackets and backslashes too, stands for itself, and case matters. An empty segment matches nothing.
    In a rule matched from the top, a segment that is exactly "**" stands for any number of names, or none; but as
    the last segment it stands for at least one.
    """
    rules = []
    for line in ignore:
        if not line.startswith("#"):
            pattern = line.removeprefix("!").removesuffix("/").replace("[", "[[]")
            segments = pattern.removeprefix("/").split("/") if "/" in pattern else ["**", pattern]
            rules.append((tuple(segments), line.endswith("/"), not line.startswith("!")))

    @cache
    def matches(segments, names):
        if not segments or not names:
            return not segments and not names
        if segments == ("**",):
            return True
        if segments[0] == "**":
            return matches(segments[1:], names) or matches(segments, names[1:])
        return fnmatchcase(names[0], segments[0]) and matches(segments[1:], names[1:])

    def excluded(names, is_folder):
        for segments, folders_only, excludes in reversed(rules):
            if (is_folder or not folders_only) and matches(segments, names):
                return excludes
        return False

    kept = []
    for path in paths:
        names = tuple(path.split("/"))
        if "" in names:
            raise ValueError("A path has an empty name.")
        if not excluded(names, False) and not any(excluded(names[:depth], True) for depth in range(1, len(names))):
            kept.append(path)
    return kept


def schedule_builds(jobs: dict[str, Job], workers: int) -> dict:
    """Run the jobs on workers numbered from 1, starting at minute 0, and return {"minutes", "starts"}.

    A job's urgency is its own minutes plus the greatest urgency among the jobs that wait for it, if any. At each
    moment, all jobs that end then finish first. Then, while a worker is free and a job is ready, the most urgent
    ready job starts (of equals, the name that sorts first). It goes to the lowest free worker that ran one of the
    jobs in its `after`, at whatever time, or else to the lowest free worker. A job is never interrupted.
    `starts` has {"job", "worker", "minute"} in the order of these decisions, and `minutes` is when the last job ends,
    or 0 without jobs. Raise ValueError unless workers is from 1 to 16, for an unknown name in `after`, or for a cycle.
    """
    if not 1 <= workers <= 16 or any(name not in jobs for job in jobs.values() for name in job.after):
        raise ValueError("The number of workers is out of range, or a job is unknown.")
    urgency = {}
    for name in reversed(list(TopologicalSorter({name: job.after for name, job in jobs.items()}).static_order())):
        waiting = [urgency[other] for other in urgency if name in jobs[other].after]
        urgency[name] = jobs[name].minutes + max(waiting, default=0)
    ends, ran_on, starts, now = {}, {}, [], 0
    while len(ends) < len(jobs):
        finished = {name for name in ends if ends[name] <= now}
        ready = [name for name in jobs if name not in ends and finished.issuperset(jobs[name].after)]
        free = set(range(1, workers + 1)) - {ran_on[name] for name in ends if name not in finished}
        if not ready or not free:
            now = min(end for end in ends.values() if end > now)
            continue
        name = min(ready, key=lambda name: (-urgency[name], name))
        ran_on[name] = min(free & {ran_on[earlier] for earlier in jobs[name].after} or free)
        ends[name] = now + jobs[name].minutes
        starts.append({"job": name, "worker": ran_on[name], "minute": now})
    return {"minutes": max(ends.values(), default=0), "starts": starts}
