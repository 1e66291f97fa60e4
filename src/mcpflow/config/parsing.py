"""Parse the YAML of a configuration file, refusing a key that is set twice."""

from pathlib import Path
from typing import Any

import yaml

from mcpflow.errors import ConfigError
from mcpflow.textfiles import NestingError, shallow


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is set twice", key.start_mark)
                seen.add(key.value)
        return node


def parse_yaml(data: bytes, path: Path) -> Any:
    try:
        return shallow(yaml.load(data, _Loader))
    except (NestingError, RecursionError):
        raise ConfigError(f"{path}: {NestingError()}. Flatten it.") from None
    except yaml.MarkedYAMLError as problem:
        # PyYAML's own message quotes the line, which may hold a key.
        line = f", line {problem.problem_mark.line + 1}" if problem.problem_mark else ""
        raise ConfigError(
            f"{path}{line}: not valid YAML ({problem.problem}). Fix the line; indent with spaces, not tabs."
        ) from None
    except yaml.reader.ReaderError as problem:
        line_number = data.count(b"\n", 0, problem.position) + 1
        raise ConfigError(
            f"{path}, line {line_number}: not UTF-8 text ({problem.reason}). Save the file as UTF-8."
        ) from None
    except (yaml.YAMLError, ValueError) as problem:
        raise ConfigError(f"{path}: not valid YAML ({str(problem).splitlines()[0]}). Fix the file.") from None
