"""200 candidates on a Dask cluster on this machine, against a local run on the same cores. Exits with 1 on a miss.

Each side starts its own warm workers inside the measured time. The cluster is up before it.
"""

import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster
from run import DATASET, TOOLS, Figure

from mcpflow import Evaluator
from mcpflow.config import Config

COUNT = 200
LIMIT = 1.25


def timed_run(replies: Path, **settings: object) -> tuple[float, list[str]]:
    started = time.perf_counter()
    report = Evaluator(DATASET, replies=replies, **settings).run()
    return time.perf_counter() - started, [result.status for result in (*report.tools, *report.workflows)]


def main() -> int:
    cores = Config().job_count()
    tools = itertools.islice(itertools.cycle(TOOLS), COUNT)
    lines = [
        {"dataset": "example", "tool": tool, "reply": TOOLS[tool].format(mark=f"serial = {number}")}
        for number, tool in enumerate(tools)
    ]
    with tempfile.TemporaryDirectory() as folder:
        replies = Path(folder, "replies.jsonl")
        replies.write_text("".join(json.dumps(line) + "\n" for line in lines))
        timed_run(replies, samples=1)  # builds the environment and prepares the dataset for both sides
        local, expected = timed_run(replies, jobs=cores)
        with LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            remote, verdicts = timed_run(replies, scheduler=cluster.scheduler_address)
    if verdicts != expected or set(verdicts) != {"passed"}:
        sys.exit("The cluster and the local run did not both pass every candidate.")
    detail = f"{remote:.1f} s and {local:.1f} s for {COUNT} candidates on {cores} cores"
    figure = Figure("Dask run / local run", remote / local, LIMIT, False, detail)
    print(figure)
    return int(not figure.met)


if __name__ == "__main__":
    sys.exit(main())
