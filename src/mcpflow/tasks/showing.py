"""Write down a server's tools and a workflow's calls for a prompt, in the same words on every run."""

import json
from collections.abc import Collection
from typing import Any

from mcpflow.toolkit import Contract, Matcher, Reference, chunks, decoded, general

_VARYING = (Matcher.ANY_OF_TYPE, Matcher.NOW, Matcher.ANY_SHAPE, Matcher.IGNORED)
_SCHEMAS = ("inputSchema", "outputSchema", "annotations")


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def listing(reference: Reference, names: Collection[str] | None = None) -> str:
    """The tools as a client sees them. A description stands outside the JSON, where its lines can be read."""
    entries = (entry for entry in reference.tools if names is None or entry["name"] in names)
    return "\n\n".join(
        "\n".join(
            [
                f"### {entry['name']}",
                *filter(None, [str(entry.get("description") or "").strip()]),
                *(f"{key}: {as_json(entry[key])}" for key in _SCHEMAS if entry.get(key)),
            ]
        )
        for entry in entries
    )


class Steadier:
    """Puts `<id 1>`, `<time>` and `<varies>` for what is new in each run. Ids are numbered as they are met."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._ids: dict[str, int] = {}

    def value(self, value: Any, path: str = "", call: int = 0) -> Any:
        """`path` is as clauses name it. Arguments have none."""
        fresh, value = self._contract.fresh, decoded(value) if path else value
        if path and any(self._contract.clause(matcher, path, call) for matcher in _VARYING):
            return "<varies>"
        if isinstance(value, dict):
            return {
                self.text(key): self.value(item, path and f"{path}.{general(key, fresh)}", call)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.value(item, path and f"{path}[]", call) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        fresh = self._contract.fresh
        for chunk in (one for one in (text, *chunks(text)) if one in fresh) if fresh else ():
            is_time = fresh[chunk].kind in ("timestamp", "date")
            text = text.replace(
                chunk, "<time>" if is_time else f"<id {self._ids.setdefault(chunk, len(self._ids) + 1)}>"
            )
        return text
