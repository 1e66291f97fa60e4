"""Find out which model a server of the user's own runs. llama.cpp, for one, answers to any name."""

import asyncio
import json
from typing import Any

from mcpflow.textfiles import loads

LISTING_SECONDS = 10.0


async def served_model(url: str, query: dict[str, str], headers: dict[str, str], name: str) -> str | None:
    """What the server's list of models adds to `name`: "" if nothing, None if the server did not give it now."""
    import httpx2

    try:
        async with asyncio.timeout(LISTING_SECONDS), httpx2.AsyncClient(timeout=None) as client:
            response = await client.get(url, params=query, headers=headers)
        if response.status_code in (404, 405, 501):
            return ""
        return _identity(loads(response.raise_for_status().content)["data"], name)
    except (
        httpx2.HTTPError,
        httpx2.InvalidURL,
        ImportError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        return None


def _identity(listed: list[Any], name: str) -> str:
    entries = [entry for entry in listed if entry.get("id") == name] or listed
    if len(entries) != 1:
        return ""
    # vLLM gives the weights behind an alias as `root`, and llama.cpp describes them under `meta`.
    entry, meta = entries[0], entries[0].get("meta") or {}
    marks = [entry.get("id"), entry.get("root"), meta.get("n_params"), meta.get("size")]
    return json.dumps(marks) if any(mark not in (None, name) for mark in marks) else ""
