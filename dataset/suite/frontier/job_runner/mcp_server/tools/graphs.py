"""Work that depends on other work. The rules of time, leases, the store and progress are those of tools.runtime.

An attempt at a piece of Work takes its `ticks`. The first `fails` attempts that start in a call fail as their work is
over, and the later ones succeed.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import Annotated

from fastmcp import Context
from pydantic import BaseModel, Field

from tools.runtime import LEASES, RESULTS, Pool, by_name, result_of

LAST_DEADLINE = 40
Workers = Annotated[int, Field(ge=1, le=8)]


class Work(BaseModel):
    ticks: int = Field(1, ge=1, le=12)
    fails: int = Field(0, ge=0, le=9)
    tries: int = Field(1, ge=1, le=3)


class Task(Work):
    name: str
    parent: str | None = None
    need: int | None = Field(None, ge=1)
    limit: int = Field(12, ge=1)
    timeout: int = Field(30, ge=1, le=60)
    cleanup: int = Field(0, ge=0, le=9)
    atomic: bool = False


class Job(Work):
    name: str
    after: list[str] = Field([], max_length=3)
    need: int | None = Field(None, ge=1)
    pause: int = Field(0, ge=0, le=9)
    deadline: int | None = Field(None, ge=1, le=LAST_DEADLINE)


async def run_task_tree(tasks: Annotated[list[Task], Field(min_length=1, max_length=12)], ctx: Context) -> dict:
    """Run a tree of tasks in which nothing outlives its parent or its timeout, clean-up included.

    The first task is the root. Raise ValueError unless it has no parent and each other task has one listed before it.
    A task with children is a group: its `ticks`, `fails` and `atomic` mean nothing. Any other task is a leaf.

    An attempt at a task is open until it has an outcome, which is final. It then waits for its children's attempts to
    end, spends `cleanup` ticks, and ends. It is running from beginning to end. If it ends as "done", the task is stored
    at that tick as result_of(its children, need), whatever has become of its parent. The outcomes are:
    - "done" or "failed", for a leaf, after `ticks`: it fails if it is among the task's first `fails` in this call.
    - "done", for a group, once as many of its children are stored as that Result needs; "failed" once too many are lost
      for that. A child is lost when `tries` attempts at it have ended within this attempt of the group, none as "done".
    - "timeout". No attempt may end more than `timeout` ticks after it began. So an open one is cut off with this
      outcome at the tick when, if it were cut off only at the next, it would end too late.
    - "cancelled". An open attempt is cut off with this outcome when its parent's attempt has any outcome.
    Cutting off has no effect on an `atomic` leaf: it stays open until its work is over.
    Within a tick, all that follows from what goes on below an attempt comes first, then its own outcome (the earliest
    in this list that applies), and only then what comes from above.

    Attempts begin after all that, in the order of the list, and have no outcome before the next tick. One begins
    whenever it can, at a task that is not stored, leased, running or lost, provided that its parent's attempt is open,
    still lacks stored children, and has fewer than the parent's `limit` running. The root has no such proviso, and is
    lost after `tries` attempts. But none begins if it or an attempt above it would then end too late even if cut off at
    the next tick. Such a task is passed over, and is not lost by that. The call ends with the first tick at whose close
    nothing is running.

    Return {"ticks", "attempts"}: `attempts` maps every task's name to a list of {"begin", "end", "outcome"}, oldest
    first. The progress is the number of the tasks that are stored, and the total is the number of tasks.
    """
    named, pool = by_name(tasks), Pool(ctx)
    children = {}
    for task in tasks:
        if task.parent in children:
            children[task.parent].append(task.name)
        elif children or task.parent is not None:
            raise ValueError("The tasks are not a tree, listed from its root.")
        children[task.name] = []
    attempts = {name: [] for name in named}
    running = {}  # the end of an attempt is filled in as soon as nothing can change it

    def end_if_cut(name, tick):
        below = [end_if_cut(child, tick) for child in children[name] if child in running]
        return running[name]["end"] or max([tick, *below]) + named[name].cleanup

    def too_late(name):
        return end_if_cut(name, pool.now + 1) > running[name]["begin"] + named[name].timeout

    def close(name, outcome):
        running[name].update(end=end_if_cut(name, pool.now), outcome=outcome)
        for child in children[name]:
            if child in running and not running[child]["end"]:
                close(child, "cancelled")

    def lacking(name):
        return result_of(children[name], named[name].need).need - sum(child in RESULTS for child in children[name])

    def in_play(name):
        parent = running.get(named[name].parent)
        used = [attempt for attempt in attempts[name] if not parent or attempt["begin"] >= parent["begin"]]
        return name not in RESULTS and (name in running or len(used) < named[name].tries)

    while True:
        for name in [name for name in reversed(named) if name in running]:
            task, attempt = named[name], running[name]
            if not attempt["outcome"]:
                if children[name] and lacking(name) <= 0:
                    close(name, "done")
                elif lacking(name) > sum(map(in_play, children[name])):
                    close(name, "failed")
                elif not children[name] and pool.now == attempt["begin"] + task.ticks:
                    close(name, "done" if len(attempts[name]) > task.fails else "failed")
                elif too_late(name):
                    close(name, "timeout")
            if attempt["end"] == pool.now:
                del running[name]
                if attempt["outcome"] == "done":
                    RESULTS[name] = result_of(children[name], task.need)
        running = {name: attempt for name, attempt in running.items() if attempt["end"] != pool.now}
        for name, task in named.items():
            if name in running or name in LEASES or not in_play(name):
                continue
            if task.parent is not None and (
                task.parent not in running
                or running[task.parent]["outcome"]
                or lacking(task.parent) <= 0
                or sum(child in running for child in children[task.parent]) == named[task.parent].limit
            ):
                continue
            end = pool.now + task.ticks + task.cleanup if task.atomic and not children[name] else None
            running[name] = {"begin": pool.now, "end": end, "outcome": None}
            if any(map(too_late, running)):
                del running[name]
            else:
                attempts[name].append(running[name])
        await pool.report_progress(sum(name in RESULTS for name in named), len(tasks))
        if not running:
            return {"ticks": pool.now, "attempts": attempts}
        pool.tick()


async def run_to_deadlines(jobs: Annotated[list[Job], Field(max_length=9)], workers: Workers, ctx: Context) -> dict:
    """Run jobs for the sake of the goals among them, those with a `deadline`, and waste nothing on a lost cause.

    A job is ready while as many of its `after` are stored as result_of(after, need) needs, and is stored as that Result
    when an attempt succeeds. `after` may name anything: any job, a stored result, or something that will never be
    there. An attempt holds one of the workers for `ticks`. It can start when the job is ready and not leased, and no
    sooner than `pause` ticks after the job's last attempt failed. The runner learns of a failure only as it happens.

    A job feeds another if it is in the other's `after`, and succeeds no later than the tick at which the other's
    successful attempt starts, even if the other could have done without it. An unsettled job is of use if the run could
    go on in such a way that a goal succeeds by its deadline (that tick included), and the job is that goal or feeds it,
    directly or through jobs that each feed the next. For this, suppose that from now on no attempt fails or is
    cancelled, that there are workers enough, and that any start can be put off at will. A start still needs a job that
    is unsettled, ready, not leased and past its pause.

    A job is settled for good as "kept" at tick 0 if it is stored already; as "done" when an attempt succeeds, on time
    or not; as "failed" when `tries` attempts have failed; and as "dropped" the moment that it is of no use, which
    cancels its attempt if one is running. At each tick, attempts end first. Then they start one at a time, while a
    worker is free and one can start, and jobs are dropped before and after each start. The job that starts is the one
    that can be put off least: the last tick at which it could start and be of use, on the same suppositions, is the
    earliest. Of equals it is the one listed first. The call ends when all jobs are settled.

    Return {"ticks", "jobs"}: `jobs` maps every name to {"status", "tick", "starts"}: how and when it was settled, and
    the ticks at which its attempts started. The progress is the number of settled jobs, of a total of all jobs.
    """
    unsettled, pool = by_name(jobs), Pool(ctx)
    results = {job.name: result_of(job.after, job.need) for job in jobs}
    not_before = {job.name: LEASES.get(job.name, 0) for job in jobs}
    report = {job.name: {"starts": []} for job in jobs}

    def settle(name, status):
        del unsettled[name]
        pool.cancel(name)
        report[name].update(status=status, tick=pool.now)

    def waiting():
        return [name for name in unsettled if name not in pool.ends]

    def earliest_end(chain, start):
        """Of the last job of a chain in which each feeds the next, and the first starts no sooner than `start`."""
        ends = dict.fromkeys(RESULTS, pool.now) | pool.ends
        feeder = {later: earlier for earlier, later in pairwise(chain)}
        while chain[-1] not in ends:
            options = []
            for name in waiting():
                inputs, need = results[name]
                times = sorted(ends[other] for other in inputs if other in ends)[:need]
                if name in ends or len(times) < need or (name in feeder and feeder[name] not in ends):
                    continue
                held_back = start if name == chain[0] else ends.get(feeder.get(name), pool.now)
                options.append((max([held_back, not_before[name], *times]) + unsettled[name].ticks, name))
            if not options:
                return None
            end, name = min(options)
            ends[name] = end
        return ends[chain[-1]]

    def of_use(chain, start):
        end, deadline = earliest_end(chain, start), unsettled[chain[-1]].deadline
        if end is None:
            return False
        fed = [name for name in waiting() if chain[-1] in results[name].inputs and name not in chain]
        return (deadline and end <= deadline) or any(of_use([*chain, name], start) for name in fed)

    def first_useless_start(name):
        return bisect_left(range(LAST_DEADLINE), True, key=lambda start: not of_use([name], start))

    for name in results.keys() & RESULTS.keys():
        settle(name, "kept")
    while True:
        for name in [name for name in unsettled if not of_use([name], pool.now)]:
            settle(name, "dropped")
        ready = [
            name
            for name in waiting()
            if not_before[name] <= pool.now and len(results[name].inputs & RESULTS.keys()) >= results[name].need
        ]
        if ready and len(pool.ends) < workers:
            name = min(ready, key=first_useless_start)
            pool.start(name, unsettled[name].ticks)
            report[name]["starts"].append(pool.now)
            continue
        await pool.report_progress(len(jobs) - len(unsettled), len(jobs))
        if not unsettled:
            return {"ticks": pool.now, "jobs": report}
        for name in pool.tick():
            job, made = unsettled[name], len(report[name]["starts"])
            not_before[name] = pool.now + job.pause
            if made > job.fails:
                RESULTS[name] = results[name]
                settle(name, "done")
            elif made == job.tries:
                settle(name, "failed")


async def retract_results(targets: list[str], chores: dict[str, Work], workers: Workers, ctx: Context) -> dict:
    """Take results out of the store by cleaning them up, without ever leaving one that has nothing to rest on.

    A set of results is sound if it could be built up from nothing, one result at a time, each added when `need` of its
    `inputs` are already there. The store is sound between calls. Raise ValueError if a target is not in it.

    An attempt to clean a result up holds a worker, and goes as chores[its name] says, or else as Work() does. It cannot
    be interrupted. The result leaves the store when an attempt succeeds. After a failure it is as it was before, and
    once `tries` attempts have failed it is stuck. The runner learns of a failure only as it happens.

    At any moment, the aim is the best sound part of the store that has every stuck result and none that is being
    cleaned up. Of two such parts, the better is the one that lacks the first of the targets that only one of them has;
    if there is none, it is the larger. A stored result is due if it is neither in the aim nor being cleaned up.

    At each tick, attempts end first. Then they start one at a time, while a worker is free, each for the first name in
    sorted order that is due, is not leased, and is safe: with this attempt started, the store will be sound whichever
    of the running attempts succeed and whichever fail. The call ends when nothing is due or being cleaned up.

    Return {"ticks", "attempts", "removed", "stuck", "left"}. `attempts` has {"name", "start"} for each, in the order in
    which they started. The others are sorted lists of distinct names: those that left the store, those that are stuck,
    and the targets that are still stored. The progress is the number of results removed so far. The total is that, plus
    those being cleaned up and those that are due.
    """
    if any(name not in RESULTS for name in targets):
        raise ValueError("A target is not in the store.")
    pool, attempts, removed, stuck = Pool(ctx), [], set(), set()

    def supported(name, names):
        return len(RESULTS[name].inputs & names) >= RESULTS[name].need

    def sound_part(names):
        part = set()
        while more := {name for name in names - part if supported(name, part)}:
            part |= more
        return part

    def due():
        aim = idle = RESULTS.keys() - pool.ends.keys()
        for name in targets:
            smaller = sound_part(aim - {name})
            if stuck <= smaller:
                aim = smaller
        return sorted(idle - aim)

    def safe(name):
        going = {name, *pool.ends}
        rest = RESULTS.keys() - going
        return sound_part(rest) == rest and all(supported(other, rest) for other in going)

    while True:
        name = next((name for name in due() if name not in LEASES and safe(name)), None)
        if name is not None and len(pool.ends) < workers:
            pool.start(name, chores.get(name, Work()).ticks)
            attempts.append({"name": name, "start": pool.now})
            continue
        await pool.report_progress(len(removed), len(removed) + len(pool.ends) + len(due()))
        if not pool.ends and not due():
            break
        for name in pool.tick():
            chore, made = chores.get(name, Work()), sum(attempt["name"] == name for attempt in attempts)
            if made > chore.fails:
                del RESULTS[name]
                removed.add(name)
            elif made == chore.tries:
                stuck.add(name)
    return {
        "ticks": pool.now,
        "attempts": attempts,
        "removed": sorted(removed),
        "stuck": sorted(stuck),
        "left": sorted(set(targets) - removed),
    }
