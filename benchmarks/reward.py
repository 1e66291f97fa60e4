"""A reward under the strains of training: a hang, a loaded machine, and a long run. Exits with 1 on a miss."""

import argparse
import gc
import itertools
import os
import subprocess
import sys
import tempfile
import time
from unittest import mock

from run import TOOLS, Figure, footprint, megabytes

from mcpflow import Reward

BATCH = 64
FIRST = 512
BODIES = {"right": 3, "near miss": 2, "constant": 1, "broken": 1}
"""In these proportions."""
ENDLESS = {"tools_generation": "add", "server_generation": "server", "workflow_extension": "runner"}
SERIALS = itertools.count()


def completion(tool: str, kind: str) -> str:
    """No two are alike, so each is judged."""
    code = TOOLS[tool].format(mark=f"serial = {next(SERIALS)}")
    start, _, result = code.rpartition("return ")
    value, _, rest = result.partition("\n")
    value = {"right": value, "near miss": f"max({value}, 3)", "constant": "1.0", "broken": "("}[kind]
    return f"```python\n{start}return {value}\n{rest}\n```"


def score(reward: Reward, ids: dict[str, str], items: list[tuple[str, str]]) -> float:
    """The seconds that a batch takes."""
    started = time.perf_counter()
    scores = reward(completions=[completion(*item) for item in items], problem_id=[ids[tool] for tool, _ in items])
    if wrong := [
        (item, one)
        for item, one in zip(items, scores, strict=True)
        if one is None or (one == 1) != (item[1] == "right")
    ]:
        sys.exit(f"Wrong rewards: {wrong}")
    return time.perf_counter() - started


def hang(task: str, name: str) -> Figure:
    """The original, with `add` or the runner made endless."""
    with Reward("example", tasks=task) as reward:
        right = reward.validate(name, "").original
        endless = (
            "while True: pass\n" + right if name == "runner" else right.replace("return a + b", "while True: pass")
        )
        reward.validate(name, right)
        started = time.perf_counter()
        if reward.validate(name, endless).kind != "timeout":
            sys.exit(f"No timeout in {task}.")
        return Figure(f"an endless loop in {task}, seconds", time.perf_counter() - started, 10, False, "")


def load(reward: Reward, ids: dict[str, str]) -> list[Figure]:
    """Right answers, one of them slow, while eight processes for each core spin."""
    slow = "def add(a: float, b: float) -> float:\n    if (a, b) == (12, 4): sum(range(10**8))\n    return a + b"
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(8 * os.cpu_count())]
    try:
        tools = [*TOOLS] * 4
        completions = [slow, *(completion(tool, "right") for tool in tools)]
        scores = reward(completions=completions, problem_id=[ids[tool] for tool in ("add", *tools)])
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
    return [
        Figure("right answers that fail under load", sum(one != 1 for one in scores), 0, False, f"of {len(scores)}")
    ]


def endurance(reward: Reward, ids: dict[str, str], count: int) -> list[Figure]:
    kinds = [kind for kind, share in BODIES.items() for _ in range(share)]
    items = zip(itertools.cycle(TOOLS), itertools.cycle(kinds))

    def rate(size: int) -> float:
        batches = [list(itertools.islice(items, BATCH)) for _ in range(0, size, BATCH)]
        return BATCH * len(batches) / sum(score(reward, ids, batch) for batch in batches)

    def held():
        gc.collect()
        return footprint(), megabytes(os.getpid(), b"VmRSS:")

    rate(BATCH)
    first, (before, main_before) = rate(FIRST), held()
    rest, (after, main_after) = rate(count - FIRST), held()
    return [
        Figure(
            f"rate after the first {FIRST} / in them", rest / first, 0.9, True, f"{rest:.1f} and {first:.1f} a second"
        ),
        # The allocator takes memory a megabyte at a time.
        Figure("growth of the main process, MB", main_after - main_before, 3, False, f"from {main_before:.0f} MB"),
        Figure("growth of the workers, MB", after.workers_mb - before.workers_mb, 1, False, ""),
        Figure("growth in open files", after.open_files - before.open_files, 0, False, ""),
        Figure("growth in temporary folders", after.folders - before.folders, 0, False, ""),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--completions", type=int, default=5000)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(tempfile, "tempdir", folder),
        Reward("example") as reward,
    ):
        ids = {row["problem_id"].rpartition("/")[2]: row["problem_id"] for row in reward.rows()}
        score(reward, ids, list(itertools.product(TOOLS, BODIES)))
        figures = [*load(reward, ids), *endurance(reward, ids, options.completions)]
    figures += itertools.starmap(hang, ENDLESS.items())
    print(*figures, sep="\n")
    return int(not all(figure.met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
