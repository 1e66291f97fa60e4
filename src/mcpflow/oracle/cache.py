"""Keep what was learned of a project on disk, since the search for inputs takes far longer than a verdict."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from cattrs import BaseValidationError
from cattrs.preconf.json import JsonConverter, make_converter

from mcpflow.datasets.records import CASES
from mcpflow.errors import StorageError
from mcpflow.locations import cache_dir
from mcpflow.oracle.baseline import Baseline
from mcpflow.textfiles import write_atomically

logger = logging.getLogger("mcpflow")

T = TypeVar("T")


def cached(
    baseline: Baseline, key: str, kind: type[T], make: Callable[[], T], is_current: Callable[[T], bool] = lambda _: True
) -> T:
    sandbox = baseline.config.sandbox
    # What a tool does with a secret or the network is not the dataset's alone, and must not be written down.
    if sandbox.env or sandbox.network:
        return make()
    path = cache_dir("oracle") / f"{_key(baseline, key)}.json"
    with suppress(OSError, ValueError, TypeError, RecursionError, BaseValidationError):
        if is_current(kept := _converter().loads(path.read_bytes(), kind)):
            return kept
    value = make()
    try:
        write_atomically(path, _converter().dumps(value, kind))
    except StorageError as problem:
        logger.debug("The inputs were not cached: %s", problem)
    return value


@cache
def _converter() -> JsonConverter:
    return make_converter()


def _key(baseline: Baseline, key: str) -> str:
    config = baseline.config
    settings = [config.seed, config.sandbox.mode, config.sandbox.memory_mb, config.e2e_config.execution_timeout]
    # A plugin's rules decide which of the dataset's cases the original passes.
    rules = baseline.plugins.offers("rules").values() if CASES in baseline.project.files else ()
    code = [code_digest(), sorted({baseline.plugins.version_of(offer.plugin) for offer in rules})]
    parts = [baseline.project.digest, baseline.runtime.key, key, settings, code]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


@cache
def code_digest() -> str:
    """Of all of mcpflow: the sandbox, the cases and the inputs each shape what is expected."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).hexdigest()
