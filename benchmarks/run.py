"""The speed targets, each as a ratio within this run. Exits with 1 on a miss. docs/measurements.md has the method."""

import argparse
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import mcpflow
from mcpflow import Evaluator
from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.execution.executor import Executor
from mcpflow.execution.guest import process_tree
from mcpflow.execution.workspace import Workspace
from mcpflow.locations import bundled_datasets, cache_dir

DATASET = bundled_datasets() / "example"
TURN = 20
TOOLS = {
    "add": "def add(a: float, b: float) -> float:\n    {mark}\n    return b + a",
    "subtract": "def subtract(a: float, b: float) -> float:\n    {mark}\n    return -b + a",
    "multiply": "def multiply(a: float, b: float) -> float:\n    {mark}\n    return b * a",
    "divide": (
        "def divide(a: float, b: float) -> float:\n    {mark}\n"
        "    if not b:\n        raise ValueError('b is zero')\n    return a / b"
    ),
    "fetch_data": (
        "def fetch_data(key: str) -> float:\n    {mark}\n    table = json.loads(DATA_FILE.read_text())\n"
        "    if key in table:\n        return table[key]\n    raise ValueError('no such key: ' + key)"
    ),
}


class Figure(NamedTuple):
    name: str
    value: float
    target: float
    at_least: bool
    detail: str

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target

    def __str__(self) -> str:
        target = f"{'at least' if self.at_least else 'at most'} {self.target:g}"
        return f"{'met' if self.met else 'MISSED':7}{self.name:46}{self.value:8.2f}  {target:14}{self.detail}"


class Footprint(NamedTuple):
    workers_mb: float
    open_files: int
    folders: int
    main_mb: float


def tree_cpu_seconds() -> float:
    """Of this process and all its descendants, living or reaped."""
    stats = (process_tree.read(f"/proc/{pid}/stat") for pid in (os.getpid(), *process_tree.descendants()))
    return sum(sum(map(int, stat.rpartition(b")")[2].split()[11:15])) for stat in stats) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: bytes) -> float:
    _, found, rest = process_tree.read(f"/proc/{pid}/status").partition(field)
    return int(rest.split()[0]) / 1024 if found else 0


def footprint() -> Footprint:
    time.sleep(1)  # for the last keeper to exit
    workers = process_tree.descendants()
    return Footprint(
        workers_mb=sum(megabytes(pid, b"VmRSS:") for pid in workers),
        open_files=sum(len(process_tree.numbered_entries(f"/proc/{pid}/fd")) for pid in (os.getpid(), *workers)),
        folders=len(list(Path(tempfile.gettempdir()).glob("*/*"))),
        main_mb=megabytes(os.getpid(), b"VmHWM:"),
    )


def run(*command: object, cwd: Path) -> str:
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} exited with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def with_more_tools(root: Path, file_each: bool) -> Path:
    shutil.copytree(DATASET, root)
    names, added = [f"scale_{number}" for number in range(100)], ""
    for number, name in enumerate(names):
        code = f'def {name}(x: float, shift: int = 0) -> float:\n    """Scale x."""\n    return x * {number} + shift\n'
        if file_each:
            (root / "mcp_server" / "tools" / f"{name}.py").write_text(code)
        added += (f"from tools.{name} import {name}\n" if file_each else code) + f"mcp.tool({name})\n"
    calls = f'        for name in {names}:\n            await client.call_tool(name, {{"x": 2}})\n'
    for path, mark, text in (
        ("mcp_server/server.py", "if __name__", added),
        ("run_workflow.py", "        total =", calls),
    ):
        (root / path).write_text((root / path).read_text().replace(mark, text + mark))
    return root


class Benchmark:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder = folder
        self.rounds = options.rounds
        self.count = options.candidates
        self.clock = tree_cpu_seconds if options.cpu else time.perf_counter
        self.project = load_project(DATASET, "example")
        self.numbers = itertools.count(time.time_ns())

    def seconds(self, action, rounds: int = 1) -> float:
        """The median over `rounds`."""
        times = []
        for _ in range(rounds):
            started = self.clock()
            action()
            times.append(self.clock() - started)
        return statistics.median(times)

    def candidates(self, count: int) -> list[tuple[str, str]]:
        """Correct ones, so that every stage runs to its end, and no two alike, so that no cache answers."""
        tools = itertools.islice(itertools.cycle(TOOLS), count)
        return [(tool, TOOLS[tool].format(mark=f"serial = {next(self.numbers)}")) for tool in tools]

    def validate(self, evaluator: Evaluator, count: int, threads: int = 1) -> None:
        with ThreadPoolExecutor(threads) as pool:
            for result in pool.map(lambda one: evaluator.validate(*one), self.candidates(count)):
                if not result.passed or "behavior" not in result.stages:
                    sys.exit(f"A correct candidate did not pass every stage: {result.stages}")

    @cached_property
    def cold_run(self) -> Callable[[], None]:
        """Copy the project and run its workflow, in a ready environment."""
        with Executor(Config()) as executor:
            python = executor.runtime(self.project).interpreter.python

        def once() -> None:
            with tempfile.TemporaryDirectory() as parent:
                copy = shutil.copytree(DATASET, Path(parent, "copy"))
                # An MCP client would drop this variable, but the server reads the file.
                (copy / ".env").write_text("FASTMCP_CHECK_FOR_UPDATES=off\n")
                run(python, "run_workflow.py", cwd=copy)

        once()
        return once

    @cached_property
    def cold(self) -> float:
        return self.seconds(self.cold_run, self.rounds)

    def against_cold(self, name: str, seconds: float, target: float, runs: int = 1) -> Figure:
        return Figure(name, runs * self.cold / seconds, target, True, f"{seconds:.3f} s; cold run {self.cold:.2f} s")

    def workflow(self) -> list[Figure]:
        with Executor(Config()) as executor:
            runtime = executor.runtime(self.project)

            def once() -> None:
                with Workspace(runtime) as workspace:
                    if (outcome := workspace.run_workflow()).exit_status != 0:
                        sys.exit(f"The workflow failed: {outcome}")

            once()
            seconds = self.seconds(once, 5 * self.rounds)
        return [self.against_cold("cold run / warm workflow run", seconds, 25)]

    def candidate(self) -> list[Figure]:
        """The sides take turns of a like length, since a shared machine's speed drifts."""
        with Evaluator(DATASET, jobs=1) as evaluator:
            self.validate(evaluator, len(TOOLS))
            sides = self.cold_run, partial(self.validate, evaluator, TURN)
            rounds = [[self.seconds(side) for side in sides] for _ in range(self.rounds)]
        cold, seconds = map(statistics.median, zip(*rounds, strict=True))
        detail = f"{seconds / TURN:.3f} s; cold run {cold:.2f} s"
        return [Figure("cold run / new candidate, all stages", TURN * cold / seconds, 20, True, detail)]

    def tools(self) -> list[Figure]:
        """The example, and copies with 100 more tools that the workflow calls too: in one file, and in one each."""
        roots = [
            DATASET,
            *(with_more_tools(self.folder / name / "example", name == "files") for name in ("one", "files")),
        ]
        times = [0.0] * len(roots)
        with ExitStack() as stack:
            evaluators = [stack.enter_context(Evaluator(root, jobs=1)) for root in roots]
            for turn, (side, evaluator) in itertools.product(range(1 + self.rounds), enumerate(evaluators)):
                seconds = self.seconds(partial(self.validate, evaluator, len(TOOLS)))
                times[side] += seconds * bool(turn) / self.rounds / len(TOOLS)
        return [
            Figure(
                f"105 tools {layout} / 5 tools", seconds / times[0], 1.5, False, f"{seconds:.3f} s and {times[0]:.3f} s"
            )
            for layout, seconds in zip(("in one file", "in a file each"), times[1:], strict=True)
        ]

    def chart(self) -> list[Figure]:
        """A tool that draws with matplotlib. Its environment is built first, and the first verdict starts cold."""
        root = Path(__file__).parent / "chart"
        with Executor(Config()) as executor:
            executor.runtime(load_project(root, "chart"))
        code = re.search(r"def bar_chart.*?(?=\n\n\n)", (root / "mcp_server" / "server.py").read_text(), re.DOTALL)[0]

        def once() -> None:
            if not evaluator.validate("bar_chart", f"{code}\n    serial = {next(self.numbers)}").passed:
                sys.exit("A correct candidate did not pass.")

        with Evaluator(root, jobs=1) as evaluator:
            first, second = self.seconds(once), self.seconds(once)
        return [
            Figure("first verdict on a chart / second", first / second, 10, False, f"{first:.1f} s and {second:.1f} s")
        ]

    def recording(self) -> list[Figure]:
        """The example, and a copy in which `fetch_data` gets its table from a recorded service."""
        root = shutil.copytree(DATASET, self.folder / "networked" / "example")
        tool = root / "mcp_server" / "tools" / "fetch_data.py"
        handler = partial(SimpleHTTPRequestHandler, directory=root)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as service:
            threading.Thread(target=service.serve_forever, daemon=True).start()
            host = f"127.0.0.1:{service.server_port}"
            remote = f"__import__('httpx2').get('http://{host}/data/numbers.json').text"
            tool.write_text(re.sub(r"DATA_FILE\.read_text\(.*?\)", remote, tool.read_text()))
            mcpflow.record(root, allow_hosts=host)
            service.shutdown()
        local = TOOLS["fetch_data"]
        times = [0.0, 0.0]
        with Evaluator(DATASET, jobs=1) as plain, Evaluator(root, jobs=1) as recorded:
            sides = [(plain, local), (recorded, local.replace("DATA_FILE.read_text()", remote))]
            for turn, side in itertools.product(range(1 + 5 * self.rounds), (0, 1)):
                evaluator, code = sides[side]
                started = self.clock()
                if not evaluator.validate("fetch_data", code.format(mark=f"serial = {next(self.numbers)}")).passed:
                    sys.exit("A correct candidate did not pass.")
                times[side] += (self.clock() - started) * bool(turn) / (5 * self.rounds)
        detail = f"{times[1]:.3f} s and {times[0]:.3f} s"
        return [Figure("a candidate with a recording / without", times[1] / times[0], 1.5, False, detail)]

    def command(self) -> list[Figure]:
        def once() -> None:
            lines = [{"dataset": "example", "tool": tool, "reply": code} for tool, code in self.candidates(len(TOOLS))]
            (self.folder / "replies.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
            arguments = ["run", DATASET, "--replies", "replies.jsonl", "--fail-under", 1]
            run(sys.executable, "-m", "mcpflow", *arguments, cwd=self.folder)

        once()
        return [self.against_cold("six cold runs / mcpflow run --replies", self.seconds(once, self.rounds), 4, runs=6)]

    def preparation(self) -> list[Figure]:
        def once() -> None:
            shutil.rmtree(cache_dir("oracle"), ignore_errors=True)
            with Evaluator(DATASET, jobs=1) as evaluator:
                self.validate(evaluator, len(TOOLS))

        cold, seconds = self.cold, self.seconds(once)
        return [Figure("preparing a dataset / cold run", seconds / cold, 6, False, f"{seconds:.1f} s")]

    def jobs(self) -> list[Figure]:
        """The two sides take turns, so that a machine whose speed drifts slows both alike."""
        times = {1: 0.0, 2: 0.0}
        with Evaluator(DATASET, jobs=1) as one, Evaluator(DATASET, jobs=2) as two:
            sides = {1: one, 2: two}
            for evaluator in sides.values():
                self.validate(evaluator, len(TOOLS))
            for done in range(0, self.count, TURN):
                for jobs, evaluator in sides.items():
                    started = time.perf_counter()
                    self.validate(evaluator, min(TURN, self.count - done), threads=jobs)
                    times[jobs] += time.perf_counter() - started
        detail = f"{times[1]:.1f} s and {times[2]:.1f} s for {self.count} candidates"
        return [Figure("one job / two jobs", times[1] / times[2], 1.7, True, detail)]

    def imports(self) -> list[Figure]:
        def import_seconds(statement: str) -> float:
            clock = "process_time" if self.clock is tree_cpu_seconds else "perf_counter"
            code = f"from time import {clock} as now; started = now(); {statement}; print(now() - started)"
            return statistics.median(
                float(run(sys.executable, "-c", code, cwd=self.folder)) for _ in range(self.rounds)
            )

        ours, theirs = map(import_seconds, ["from mcpflow import Evaluator", "from fastmcp import FastMCP"])
        return [Figure("importing Evaluator / FastMCP", ours / theirs, 0.2, False, f"{ours:.2f} s and {theirs:.2f} s")]

    def scale(self) -> list[Figure]:
        def batch(count: int) -> tuple[float, Footprint]:
            return self.seconds(lambda: self.validate(evaluator, count, threads=2)) / count, footprint()

        with Evaluator(DATASET, jobs=2) as evaluator:
            self.validate(evaluator, len(TOOLS))
            (few, before), (many, after) = batch(self.count), batch(10 * self.count)
        name = f"time a candidate, {10 * self.count} / {self.count}"
        return [
            Figure(name, many / few, 1.1, False, f"{many:.3f} s and {few:.3f} s"),
            # The allocator takes memory a megabyte at a time.
            Figure("growth of the workers, MB", after.workers_mb - before.workers_mb, 1, False, ""),
            Figure("growth in open files", after.open_files - before.open_files, 0, False, ""),
            Figure("growth in temporary folders", after.folders - before.folders, 0, False, ""),
            Figure("peak of the main process, MB", after.main_mb, 300, False, ""),
        ]


MEASURES = (
    "workflow",
    "candidate",
    "tools",
    "chart",
    "recording",
    "command",
    "preparation",
    "jobs",
    "imports",
    "scale",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="repetitions behind each median")
    parser.add_argument("--candidates", type=int, default=100, help="for `jobs`; `scale` takes ten times as many too")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine (`jobs` cannot)")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"unknown measures: {', '.join(sorted(unknown))}")

    environments = cache_dir("environments")
    environments.mkdir(parents=True, exist_ok=True)
    missed = False
    with tempfile.TemporaryDirectory() as name:
        # Only the environments are shared with the user's cache.
        folder = Path(name)
        for part in ("cache", "tmp"):
            (folder / part).mkdir()
        (folder / "cache" / "environments").symlink_to(environments)
        with (
            mock.patch.dict(os.environ, MCPFLOW_CACHE_DIR=str(folder / "cache")),
            mock.patch.object(tempfile, "tempdir", str(folder / "tmp")),
        ):
            benchmark = Benchmark(folder, options)
            for measure in options.measures or MEASURES:
                for figure in getattr(benchmark, measure)():
                    print(figure, flush=True)
                    missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
