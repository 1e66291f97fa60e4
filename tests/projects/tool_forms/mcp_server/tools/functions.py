from fastmcp import Context

from .decorators import Counted, checked, logged, signed


def imported(n: int) -> int:
    return n + 1


@logged
def with_wraps(n: int) -> int:
    return n + 2


@logged
@checked
@logged
def without_wraps(n: int) -> int:
    return n + 3


@signed
def hand_signed(n: int) -> int:
    return n + 4


@Counted
def counted(n: int) -> int:
    return n + 5


async def with_context(n: int, ctx: Context) -> int:
    await ctx.debug("adding")
    return n + 6


def old_name(n: int) -> int:
    return n + 7


def shift(by: int, n: int) -> int:
    return n + by


def scale(by: int, n: int) -> int:
    return n * by


def checked_late(n: int) -> int:
    return n - 8


def two_names(n: int) -> int:
    return n + 8
