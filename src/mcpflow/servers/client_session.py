"""The SDK's client session, made to notice what a tool asks of it and to survive a faulty list of tools."""

import json
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import mcp_types
from mcp import ClientSession
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from mcpflow.output import one_line

MAX_PAGES = 10_000
_MAX_PAGES_WITHOUT_NEWS = 100


class WatchedSession(ClientSession):
    def __init__(self, *streams: Any, **options: Any) -> None:
        options.pop("transport_options", None)
        options["middleware"] = [*(options.get("middleware") or ()), self._mend_listing]
        super().__init__(*streams, **options)
        self.asked: list[str] = []
        """The methods, such as `elicitation/create`, that the server has asked of us. Each was refused."""
        self.notes: list[str] = []

    async def dispatch_input_request(self, ctx: Any, request: Any) -> Any:
        self.asked.append(request.method)
        return await super().dispatch_input_request(ctx, request)

    async def all_tools(self) -> list[dict[str, Any]]:
        """From all pages, each tool once. Raises ValueError for a list that has no end."""
        tools: dict[str, dict[str, Any]] = {}
        cursors: set[str] = set()
        cursor, idle = None, 0
        for _ in range(MAX_PAGES):
            page = await self.list_tools(params=mcp_types.PaginatedRequestParams(cursor=cursor) if cursor else None)
            cursor, known = page.next_cursor, len(tools)
            for tool in page.tools:
                if tool.name in tools and cursor not in cursors:
                    self.notes.append(f"The server lists {one_line(tool.name, 80)!r} twice. The first one counts.")
                tools.setdefault(tool.name, tool.model_dump(by_alias=True, mode="json", exclude_none=True))
            idle = idle + 1 if len(tools) == known else 0
            if cursor in cursors or (cursor and idle > _MAX_PAGES_WITHOUT_NEWS):
                self.notes.insert(0, "The cursor of the server's tool list leads nowhere new, so tools may be missing.")
            elif cursor:
                cursors.add(cursor)
                continue
            return list(tools.values())
        raise ValueError(f"its cursor had not come to an end after {MAX_PAGES:,} pages")

    async def _mend_listing(self, message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """The SDK refuses a whole page for one malformed tool, which would hide all the others."""
        page = await call_next(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list) or not self._flaw(page):
            return page
        if self._flaw(page | {"tools": []}):
            return page
        kept = []
        for entry in page["tools"]:
            if flaw := self._flaw(page | {"tools": [entry]}):
                name = ascii(entry.get("name") if isinstance(entry, dict) else entry)
                self.notes.append(
                    f"The tool {one_line(name, 80)} is not valid MCP ({flaw}). Strict clients list no tool."
                )
                entry = next((one for one in _repairs(entry) if not self._flaw(page | {"tools": [one]})), None)
            kept += [entry] if entry else []
        return page | {"tools": kept}

    def _flaw(self, page: dict[str, Any]) -> str:
        try:
            json.dumps(page, ensure_ascii=False).encode()
            validate_server_result("tools/list", self.protocol_version or "", page)
        except UnicodeEncodeError:
            return "it holds half a surrogate pair"
        except ValidationError as problem:
            error = problem.errors()[0]
            place = error["loc"][error["loc"].index("tools") + 2 :] if "tools" in error["loc"] else error["loc"]
            return f"{'.'.join(map(str, place))}: {error['msg']}"
        return ""


def _repairs(entry: Any) -> Iterator[dict[str, Any]]:
    """The tool with less and less of what was said about it."""
    if not isinstance(entry, dict):
        return
    entry = json.loads(json.dumps(entry, ensure_ascii=False).encode(errors="replace"))
    schema = entry.get("inputSchema")
    entry["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
    yield entry
    yield from ({key: value for key, value in entry.items() if key != dropped} for dropped in entry)
    yield {"name": entry.get("name"), "inputSchema": entry["inputSchema"]}
    yield {"name": entry.get("name"), "inputSchema": {"type": "object"}}
