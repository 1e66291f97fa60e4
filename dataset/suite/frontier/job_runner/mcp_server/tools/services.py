"""Work that competes for locks, flights and quota. Time, leases, the store and progress are as in tools.runtime."""

from collections import Counter
from functools import cache
from itertools import permutations, product
from math import inf
from typing import Annotated

from fastmcp import Context
from pydantic import BaseModel, Field

from tools.runtime import FRESH, LEASES, RESULTS, Pool, Result, by_name, lease

Few = Annotated[int, Field(ge=1, le=4)]
Tick = Annotated[int, Field(ge=0, le=20)]


class Step(BaseModel):
    lock: str
    units: int = Field(1, ge=0, le=4)
    ticks: int = Field(1, ge=1, le=6)


class Transaction(BaseModel):
    name: str
    steps: list[Step] = Field(min_length=1, max_length=5)
    at: Tick = 0
    patience: int = Field(12, ge=1, le=20)
    retries: int = Field(1, ge=0, le=2)
    lease: Tick = 0


class Key(BaseModel):
    name: str
    ticks: Few
    writes: list[Tick] = []


class Request(BaseModel):
    key: str
    at: Tick
    patience: int = Field(ge=0, le=9)
    strict: bool = False


class Reply(BaseModel):
    ticks: Few = 1
    ok: bool = True


class Upload(BaseModel):
    name: str
    replies: list[Reply] = Field(min_length=1, max_length=2)
    timeout: int = Field(2, ge=1, le=3)
    pause: int = Field(0, ge=0, le=4)
    cost: int = Field(1, ge=0, le=9)
    confirm: int = Field(0, ge=0, le=9)
    abort: int = Field(0, ge=0, le=9)
    vital: bool = False


async def run_transactions(
    transactions: Annotated[list[Transaction], Field(max_length=5)], capacities: dict[str, Few], ctx: Context
) -> dict:
    """Run transactions side by side over counted locks, and get out of deadlocks with the least loss of work.

    A lock has the units that `capacities` gives it, or else 1. Raise ValueError if a step names more than that.
    A transaction comes to its first step at tick `at`, and to each other as the one before ends. Its own name has no
    bearing on the store or on leases. A step sets how many `units` of its `lock` the transaction holds from then on,
    and works for `ticks`. If that is no more than it holds, the step starts at once. Otherwise it makes a request, and
    keeps what it has while it waits. Requests are older by their tick, and then by the order of the transactions.
    After its last step a transaction is "committed": each lock that its steps name leaves FRESH, and each of which it
    still has units is leased for `lease` ticks, unless it is for longer. However it ends, it gives back all its units.

    A request fits if its step's `units` and those that other transactions hold are together within the lock's. An order
    of all waiting requests is workable if each would fit in its turn, supposing that the transactions which are not
    waiting, and those whose turn is over, had given everything back. Leases play no part in this. The line is the
    workable order in which the oldest request comes as early as it can, then the second oldest, and so on.

    At each tick, steps end and transactions commit or come to steps first. Then the first of these that applies is
    done, again and again until none does:
    1. If no order is workable, some waiting transactions go back to earlier steps of theirs. One that does holds just
       what it held when it came to that step, which must not be more of any lock than it holds now. It loses the ticks
       of the steps that it must do again. They go back so that some order of the present requests, their own included,
       would be workable with what is then held, at the least loss in all; of equals, at the least loss to the first
       transaction listed, then the second, and so on. Each then withdraws its request, and comes to that step anew.
       One that has gone back `retries` times already can only go back to its first step, and ends as "aborted" instead.
    2. Of the requests that fit now, whose lock is not leased, and that have none for the same lock before them in the
       line, the oldest is granted, and its step starts.
    3. Of the transactions whose request is `patience` ticks old, that with the youngest request ends as "timeout".

    Return {"ticks", "transactions"} once all have ended. The latter maps every name to {"status", "tick", "starts"}:
    how and when it ended, and each tick at which it started a step. The total is the number of all steps. The progress
    counts all steps of the transactions that have ended, and of the others those that are over and not gone back on.
    """
    unended, pool = by_name(transactions), Pool(ctx)
    if any(step.units > capacities.get(step.lock, 1) for one in transactions for step in one.steps):
        raise ValueError("A step asks for more than its lock has.")
    report = {name: {"starts": []} for name in unended}
    position, setbacks, asked = Counter(), Counter(), {}

    def step_of(name):
        return unended[name].steps[position[name]]

    def held_before(name, index):
        return Counter({step.lock: step.units for step in unended[name].steps[:index]})

    def fits(name, holdings):
        step = step_of(name)
        return step.units + sum(held[step.lock] for held in holdings) <= capacities.get(step.lock, 1)

    def workable(held):
        for order in permutations(asked):
            if all(fits(name, [held[other] for other in order[turn:]]) for turn, name in enumerate(order, 1)):
                yield order

    def start(name):
        asked.pop(name, None)
        pool.start(name, step_of(name).ticks)
        report[name]["starts"].append(pool.now)

    def come_to_step(name):
        asked[name] = pool.now
        if step_of(name).units <= held_before(name, position[name])[step_of(name).lock]:
            start(name)

    def end(name, status):
        del unended[name]
        asked.pop(name, None)
        report[name].update(status=status, tick=pool.now)

    def ways_back(name, held):
        steps, here = unended[name].steps, position[name]
        indexes = range(here) if setbacks[name] < unended[name].retries else [0]
        possible = [index for index in (*indexes, here) if held_before(name, index) <= held]
        return [(sum(step.ticks for step in steps[index:here]), name, index) for index in possible]

    def break_deadlock(held):
        choices = product(*(ways_back(name, held[name]) for name in unended if name in asked))
        ranked = sorted(choices, key=lambda choice: (sum(loss for loss, _, _ in choice), choice))
        best = next(one for one in ranked if any(workable({name: held_before(name, index) for _, name, index in one})))
        for loss, name, index in best:
            if loss and setbacks[name] == unended[name].retries:
                end(name, "aborted")
            elif loss:
                setbacks[name] += 1
                position[name] = index
                come_to_step(name)

    def act():
        held = {name: held_before(name, position[name] + (name in pool.ends)) for name in unended}
        by_age = sorted((name for name in unended if name in asked), key=asked.get)
        line = min(workable(held), key=lambda order: [order.index(name) for name in by_age], default=None)
        if line is None:
            break_deadlock(held)
            return True
        for name in by_age:
            lock = step_of(name).lock
            first = next(other for other in line if step_of(other).lock == lock)
            if name == first and lock not in LEASES and fits(name, [held[other] for other in held if other != name]):
                start(name)
                return True
        for name in reversed(by_age):
            if pool.now == asked[name] + unended[name].patience:
                end(name, "timeout")
                return True
        return False

    while True:
        for one in transactions:
            if one.at == pool.now:
                come_to_step(one.name)
        while act():
            pass
        await pool.report_progress(
            sum(position[one.name] if one.name in unended else len(one.steps) for one in transactions),
            sum(len(one.steps) for one in transactions),
        )
        if not unended:
            return {"ticks": pool.now, "transactions": report}
        for name in pool.tick():
            position[name] += 1
            if position[name] < len(unended[name].steps):
                come_to_step(name)
                continue
            for lock, units in held_before(name, position[name]).items():
                FRESH.discard(lock)
                if units:
                    lease(lock, unended[name].lease)
            end(name, "committed")


async def serve_requests(
    keys: Annotated[list[Key], Field(max_length=3)],
    requests: Annotated[list[Request], Field(max_length=7)],
    workers: Few,
    ctx: Context,
) -> dict:
    """Answer requests for keys from shared flights, keeping every promise with as little work as can be.

    Raise ValueError if a request's key is not listed. A key's value changes at each tick in its `writes`, and it then
    leaves FRESH. A flight reads the value as it starts, holds a worker, and lands after the key's `ticks`, unless it is
    cancelled before. A key never has two flights at once. On landing it puts the key in FRESH if its value is still up
    to date, and answers each waiting request for the key that accepts it. A `strict` request accepts only a value that
    is up to date as it is answered; any other, one that was so at some tick since the request came, that one included.

    Within a tick, writes come first, then landings, then the requests with that `at` in the order listed, and last the
    runner's move: it may cancel any flights, and then start any, even for a key whose flight it has just cancelled.
    The runner knows all writes and leases in advance, but nothing of a request until it is its turn to come.

    A request whose key is in FRESH is "cached" at once. Any other is promised an answer by tick at + patience if some
    series of moves would keep this promise and all those still open. It then waits until it is "served". If no series
    would, it is "rejected" at once.

    Each move is the first of a cheapest series that keeps all open promises: one with the fewest ticks of flight from
    now on, summed over all flights, cancelled or not. Where several moves are, the first key listed that they treat
    differently decides: to let its flight go on is preferred to starting one, and that to having none.
    The call ends at the first tick by which all writes have happened and all requests are cached, served or rejected.

    Return {"ticks", "answers", "flights"}. `answers` has {"status", "tick"} for each request, in the order listed.
    `flights` maps every key to a list of [start, stop], oldest first: when a flight started, and when it landed or was
    cancelled. The progress is the number of requests that are cached, served or rejected, of a total of all requests.
    """
    named, pool, leased = by_name(keys), Pool(ctx), Counter(LEASES)
    if any(request.key not in named for request in requests):
        raise ValueError("A request is for an unknown key.")
    answers, log = {}, {name: [] for name in named}

    def written(key, after, until):
        return any(after < tick <= until for tick in key.writes)

    @cache
    def served_by(name, start):
        """The requests that would accept this flight's value, and get it in time."""
        landing = start + named[name].ticks
        return {
            number
            for number, request in enumerate(requests)
            if request.key == name
            and landing <= request.at + request.patience
            and not written(named[name], start, landing if request.strict else request.at)
        }

    def landed(now, move):
        return {(name, start) for name, start in move if start + named[name].ticks == now}

    @cache
    def cheapest(now, flights, waiting):
        """The cost of keeping the promises, and the flights, each (key, start), that are in the air after the move."""
        if not waiting:
            return 0, frozenset()
        best = inf, None
        if any(requests[number].at + requests[number].patience == now for number in waiting):
            return best
        options = []
        for name in named:
            starts = [start for other, start in flights if other == name] + [now] * (now >= leased[name])
            options.append([*((name, start) for start in starts), None])
        for choice in product(*options):
            move = frozenset(filter(None, choice))
            if len(move) <= workers:
                down = landed(now + 1, move)
                still = waiting.difference(*(served_by(*flight) for flight in down))
                cost = len(move) + cheapest(now + 1, move - down, still)[0]
                if cost < best[0]:
                    best = cost, move
        return best

    flights = waiting = frozenset()
    while True:
        now = pool.now
        FRESH.difference_update(key.name for key in keys if now in key.writes)
        for name, start in landed(now, flights):
            log[name].append([start, now])
            if not written(named[name], start, now):
                FRESH.add(name)
            for number in waiting & served_by(name, start):
                answers[number] = {"status": "served", "tick": now}
        flights, waiting = flights - landed(now, flights), waiting.difference(answers)
        for number, request in enumerate(requests):
            if request.at != now:
                continue
            if request.key in FRESH:
                answers[number] = {"status": "cached", "tick": now}
            elif cheapest(now, flights, waiting | {number})[0] == inf:
                answers[number] = {"status": "rejected", "tick": now}
            else:
                waiting |= {number}
        _, move = cheapest(now, flights, waiting)
        for name, start in flights - move:
            log[name].append([start, now])
        flights = move
        await pool.report_progress(len(answers), len(requests))
        if len(answers) == len(requests) and all(tick <= now for key in keys for tick in key.writes):
            return {"ticks": now, "answers": [answers[number] for number in sorted(answers)], "flights": log}
        pool.tick()


async def run_throttled(
    jobs: Annotated[list[Upload], Field(max_length=5)],
    workers: Few,
    quota: Annotated[int, Field(ge=1, le=40)],
    window: Annotated[int, Field(ge=1, le=6)],
    ctx: Context,
) -> dict:
    """Run uploads against a metered service, as early as is certain not to break its limits.

    There are two limits: at most `workers` attempts run at once, and this call is charged at most `quota` within any
    `window` consecutive ticks. A job has as many tries as `replies`, one for each attempt. An attempt is charged `cost`
    as it starts. It ends after its reply's `ticks`: if that is `ok`, it is charged `confirm` then, and the job is
    "done" and stored as Result(); if not, it fails at no charge. But if the reply takes more than `timeout` ticks, the
    attempt fails after `timeout`, and is charged `abort` then. The next try starts exactly `pause` ticks after a
    failure, and is never held up. A job whose last try fails is "failed".

    When a `vital` job is "failed", the run halts at that tick: each attempt that is still running is charged `abort`,
    nothing more starts, and all jobs that are not settled are "cancelled". Within a tick, all attempts that end do so
    first, then comes a halt, then the retries, and then new jobs.

    The runner knows all about a job but what is in its replies: for all it can tell, an attempt may get either reply at
    any tick that is still to come within its timeout, or none. At each tick it goes through the jobs that have not
    started and are not settled or leased, in the order listed. It starts each one with which both limits are certain to
    hold, now and later, however the attempts of the jobs started so far and of this one turn out, if no other starts.
    At tick 0, before any starts, a job that is stored already is "kept", and another is "refused" if even on its own
    it would not be certain to keep the limits. Neither halts the run. The call ends when all jobs are settled.

    Return {"ticks", "jobs"}: `jobs` maps every name to {"status", "tick", "starts"}: how and when it was settled, and
    the ticks at which its attempts started. The progress is the number of settled jobs, of a total of all jobs.
    """
    named, pool = by_name(jobs), Pool(ctx)
    report = {name: {"starts": []} for name in named}
    unsettled, limits = list(named), {"quota": quota, "workers": workers}
    current, over = {}, []  # the number and start of each job's running or next attempt; the attempts that have ended

    def settle(name, status):
        unsettled.remove(name)
        current.pop(name, None)
        report[name].update(status=status, tick=pool.now)

    def load(job, attempts, halt):
        used = Counter()
        for start, end, closing in attempts:
            if start < halt:
                for tick, charge in (start, job.cost), ((end, closing) if end <= halt else (halt, job.abort)):
                    for last in range(tick, tick + window):
                        used["quota", last] += charge
                used.update(("workers", tick) for tick in range(start, end))
        return used

    @cache
    def futures(name, number, start):
        """The costliest ways in which a job may go on, in ticks from now: its attempts, and when it halts the run."""
        job, ways = named[name], []
        for end in range(max(start, 0) + 1, start + job.timeout + 1):
            ways.append(([(start, end, job.confirm)], inf))
            failure = start, end, job.abort if end == start + job.timeout else 0
            if number + 1 < len(job.replies):
                later = futures(name, number + 1, end + job.pause)
            else:
                later = [([], end if job.vital else inf)]
            ways += [([failure, *attempts], halt) for attempts, halt in later]
        return ways

    @cache
    def worst(state, halt, causes_it):
        most = Counter()
        for attempts, own_halt in futures(*state):
            if own_halt == halt if causes_it else own_halt >= halt:
                most |= load(named[state[0]], attempts, halt)
        return most

    def certain(new):
        now, past = pool.now, Counter()
        for job, start, end, closing in over:
            past.update(load(job, [(start - now, end - now, closing)], inf))
        states = [(new, 0, 0), *((name, number, start - now) for name, (number, start) in current.items())]
        for cause, halt in {(state, halt) for state in states for _, halt in futures(*state)}:
            used = sum((worst(state, halt, state == cause) for state in states), past)
            if any(amount > limits[kind] for (kind, _), amount in used.items()):
                return False
        return True

    for name in named:
        if name in RESULTS:
            settle(name, "kept")
        elif not certain(name):
            settle(name, "refused")
    while True:
        for name in unsettled:
            if name not in current and name not in LEASES and certain(name):
                current[name] = 0, pool.now
        for name, (number, start) in current.items():
            if start == pool.now:
                pool.start(name, min(named[name].replies[number].ticks, named[name].timeout))
                report[name]["starts"].append(start)
        await pool.report_progress(len(jobs) - len(unsettled), len(jobs))
        if not unsettled:
            return {"ticks": pool.now, "jobs": report}
        for name in pool.tick():
            job, (number, start) = named[name], current[name]
            answered = job.replies[number].ticks <= job.timeout
            if answered and job.replies[number].ok:
                over.append((job, start, pool.now, job.confirm))
                RESULTS[name] = Result()
                settle(name, "done")
                continue
            over.append((job, start, pool.now, 0 if answered else job.abort))
            current[name] = number + 1, pool.now + job.pause
            if number + 1 == len(job.replies):
                settle(name, "failed")
        if any(job.vital and report[job.name].get("status") == "failed" for job in jobs):
            for name in unsettled.copy():
                settle(name, "cancelled")
