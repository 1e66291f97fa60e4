"""Arguments that a tool may accept, the likeliest first."""

import json
import re
from collections.abc import Mapping
from typing import Any

from mcpflow.cases.records import ListedTool
from mcpflow.inputs.from_schema import inputs_for
from mcpflow.wire.schemas import SchemaError, violation

_MOST_EXAMPLES = 4
_MOST_FROM_SCHEMA = 6
_QUOTED = re.compile(r"""(?<!\w)(["'`])([^"'`\n]{1,80})\1(?!\w)""")
_LISTED = re.compile(r"[(:]\s*(?:e\.g\.,?\s*)?([\w/+-]+(?:,\s*[\w/+-]+)+)")
# A parameter typed `str` often holds something stricter.
_OFTEN_PARSED = ("2 + 3", "12", "2024-03-15", '{"a": 1}', "[1, 2, 3]")


def guesses(tool: ListedTool, known: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Distinct inputs that fit the schema. A description's examples come first: they say what a schema cannot."""
    try:
        made = inputs_for(tool.input_schema, known=known)
    except SchemaError:
        return []
    valid = sorted((one.arguments for one in made if one.kind == "valid"), key=_repeated_values)
    if not valid:
        return []
    base = valid[0]
    texts = [name for name, value in base.items() if isinstance(value, str) and name not in known]
    examples = {name: found for name in texts if (found := _examples(tool, name))}
    inputs = [
        *(
            base | {name: found[min(number, len(found) - 1)] for name, found in examples.items()}
            for number in range(min(_MOST_EXAMPLES, max(map(len, examples.values()), default=0)))
        ),
        *valid[:_MOST_FROM_SCHEMA],
        *(base | {name: text} for text in _OFTEN_PARSED for name in texts),
        *(one.arguments for one in made if one.kind == "boundary"),
    ]
    fitting = [one for one in inputs if not violation(tool.input_schema, one)]
    return list({json.dumps(one, sort_keys=True): one for one in fitting}.values())


def given_values(tool: ListedTool, values: Mapping[str, str]) -> dict[str, Any]:
    """The user's values for this tool's parameters, by `NAME` or `TOOL.NAME`. Unless it takes text, they are JSON."""
    found = {}
    for name, schema in tool.input_schema.get("properties", {}).items():
        if (text := values.get(f"{tool.name}.{name}", values.get(name))) is not None:
            forms = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
            try:
                found[name] = text if any(form.get("type") == "string" for form in forms) else json.loads(text)
            except ValueError:
                found[name] = text
    return found


def _repeated_values(arguments: dict[str, Any]) -> int:
    """Converting metres to metres shows little."""
    return len(arguments) - len({json.dumps(value) for value in arguments.values()})


def _examples(tool: ListedTool, name: str) -> list[str]:
    schema = tool.input_schema.get("properties", {}).get(name)
    if not isinstance(schema, dict) or "enum" in schema:
        return []
    about_it = [str(schema.get("description", "")), *(line for line in tool.description.splitlines() if name in line)]
    text = "\n".join(about_it).strip() or tool.description
    quoted = [match[2] for match in _QUOTED.finditer(text) if match[2] != name]
    return quoted or [word.strip() for match in _LISTED.finditer(text) for word in match[1].split(",")]
