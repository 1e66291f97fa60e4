"""Notes each tool call on stderr."""

import functools
import logging

log = logging.getLogger("access_logs")


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        log.info("%s %s", function.__name__, kwargs)
        return function(*args, **kwargs)

    return wrapper
