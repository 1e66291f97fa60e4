"""`mcpflow plugins`."""

from collections import defaultdict
from typing import get_args

from mcpflow.cli import STOPPED
from mcpflow.plugins import Kind, Plugins
from mcpflow.reports.terminal import printable


def plugins() -> int:
    """List the loaded plugins, where each came from and what it adds."""
    loaded = Plugins()
    added: dict[tuple[str, str], list[str]] = defaultdict(list)
    for kind in get_args(Kind):
        for name, offer in loaded.offers(kind).items():
            added[offer.plugin, kind].append(name)
    lines = []
    for plugin, origin in sorted(loaded.origins.items(), key=lambda item: item[0] in loaded.installed):
        lines.append(f"{plugin} ({origin})")
        lines += [f"  {kind}: {', '.join(names)}" for (owner, kind), names in added.items() if owner == plugin]
    print(printable("\n".join([*lines, *loaded.problems])))
    return STOPPED if loaded.problems else 0
