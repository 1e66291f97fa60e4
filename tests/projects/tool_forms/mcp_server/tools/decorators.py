import functools
import inspect


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def checked(function):
    """Without functools.wraps."""

    def wrapper(n: int) -> int:
        if n > 10**6:
            raise ValueError("too large")
        return function(n)

    wrapper.__name__ = function.__name__
    return wrapper


def signed(function):
    """Copies by hand what FastMCP reads."""

    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    wrapper.__name__ = function.__name__
    wrapper.__signature__ = inspect.signature(function)
    wrapper.__annotations__ = function.__annotations__
    return wrapper


class Counted:
    def __init__(self, function):
        self.function = function
        self.calls = 0

    def __call__(self, n: int) -> int:
        self.calls += 1
        return self.function(n)
