"""A server that keeps cards in a JSON file. `VERSION=2` has changes of every kind."""

import json
import os
import sys
import uuid
from datetime import datetime
from pathlib import Path
from typing import Literal

from fastmcp import FastMCP
from pydantic import BaseModel

NEW = os.environ.get("VERSION") == "2"
FILE = Path(sys.argv[1], "cards.json")
mcp = FastMCP("binder")


class Look(BaseModel):
    bold: bool = False
    side: Literal["left", "right", "both"] = "left"


def load():
    return json.loads(FILE.read_text())


@mcp.tool(annotations={"readOnlyHint": True})
def list_cards() -> dict:
    """All the cards."""
    return {"cards": load(), "at": datetime.now().isoformat(), "file": str(FILE.resolve()), "key": os.environ["KEY"]}


@mcp.tool
def find_cards(query: str, match_case: bool = True) -> list[str]:
    """The titles that hold a text."""
    fold = str if match_case or NEW else str.lower
    return [card["title"] for card in load() if fold(query) in fold(card["title"])]


@mcp.tool
def add_card(title: str, look: Look | None = None) -> str:
    """Add a card."""
    look = look or Look()
    card = {"id": uuid.uuid4().hex, "title": title, "side": "left" if NEW and look.side == "both" else look.side}
    FILE.write_text(json.dumps([*load(), card]))
    return f"Added the card {card['id']} on {datetime.now():%d/%m/%Y}"


@mcp.tool
def delete_card(card_id: str) -> str:
    """Delete a card."""
    if (kept := [card for card in load() if card.get("id") != card_id]) == load():
        return f"Karte {card_id} unbekannt, bitte prüfen"
    FILE.write_text(json.dumps(kept))
    return "Deleted"


@mcp.tool
def unlock(code: str) -> str:
    """Needs a code that nobody can guess."""
    return f"Der Code {code} passt leider überhaupt gar keinem Schloss"


if NEW:

    @mcp.tool
    def count_cards() -> int:
        """How many there are."""
        return len(load())

else:

    @mcp.tool
    def greet(name: str) -> str:
        """Say hello."""
        return f"Hello, {name}"


if __name__ == "__main__":
    mcp.run()
