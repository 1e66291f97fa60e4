"""Put some of mcpflow's own packages into a project's copy, whose Python does not have mcpflow installed."""

from functools import cache
from pathlib import Path

GUEST_PACKAGE = "_mcpflow"
"""What stands for `mcpflow` there, so that a project which does depend on mcpflow still gets its own."""


@cache
def guest_files(package: str) -> dict[str, bytes]:
    """The modules of a package such as `oracle/guest/search`, and `portable`, which is all that they may import."""
    root = Path(__file__).parents[1]
    return {
        f"{GUEST_PACKAGE}/{folder}/{path.name}": path.read_bytes().replace(b"\nfrom mcpflow.", b"\nfrom _mcpflow.")
        for folder in ("portable", package)
        for path in sorted((root / folder).glob("*.py"))
    }
