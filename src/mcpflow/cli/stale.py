"""After a command that could not start, take earlier results out of the place where its own were expected."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcpflow.config.reading import MAX_CONFIG_BYTES
from mcpflow.errors import ConfigError
from mcpflow.textfiles import read_bytes
from mcpflow.variables import expand

_OUR_JUNIT = b'<testsuites name="mcpflow'


def retire_stale(arguments: Sequence[str]) -> Path | None:
    """Returns the archive that they went to. The flags are read leniently here: a bad one may be what went wrong."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--output", "--config", "--replies"):
        parser.add_argument(flag, type=Path, nargs="?")
    flags, words = parser.parse_known_args(arguments)
    match words:
        case ["run", *rest] if "--dry-run" not in rest:
            from mcpflow.results.storage import retire

            return retire(
                flags.output or _configured("output_path", flags.config) or "results",
                flags.replies or _configured("replies", flags.config),
                flags.config,
            )
        case ["cases", "run", *_]:
            from mcpflow.cases.report import retire as retire_cases

            return retire_cases(flags.output or _configured("output_path", flags.config) or "results")
        case ["diff", *_]:
            from mcpflow.cases.versions.changes import retire as retire_changes

            return retire_changes(flags.output or "results")
        case ["report", *_] | ["cases", "report", *_] if flags.output:
            from mcpflow.results.outputs import write_outputs

            files = sorted(flags.output.glob("*.xml")) if flags.output.is_dir() else [flags.output]
            if ours := [file for file in files if file.is_file() and _OUR_JUNIT in file.read_bytes()[:100]]:
                return write_outputs(ours[0].parent, dict.fromkeys(file.name for file in ours))
    return None


def _configured(key: str, config: Path | None) -> str | None:
    """A path in a configuration file whose other keys may be wrong."""
    from mcpflow.config.parsing import parse_yaml

    with suppress(ConfigError):
        values = parse_yaml(read_bytes(config, limit=MAX_CONFIG_BYTES), config) if config else None
        if isinstance(values, dict) and isinstance(values.get(key), str):
            return expand(values[key], key)
    return None
