"""Make `log_level` and `debug_mode` act on the "mcpflow" logger, for the length of a run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mcpflow.config import Config
from mcpflow.reports.terminal import printable


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def logging_for(config: Config) -> Iterator[None]:
    """With neither setting, the application's own logging set-up is left alone."""
    logger = logging.getLogger("mcpflow")
    level = "DEBUG" if config.debug_mode else config.log_level
    if level is None:
        yield
        return
    previous, handler = logger.level, logging.StreamHandler()
    handler.setFormatter(_Formatter("%(levelname)s %(message)s"))
    if not logger.hasHandlers():
        logger.addHandler(handler)
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(previous)
        logger.removeHandler(handler)
