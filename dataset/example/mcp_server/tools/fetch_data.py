import json
from pathlib import Path

DATA_FILE = Path(__file__).parents[2] / "data" / "numbers.json"


def fetch_data(key: str) -> float:
    """Return the number stored under key in DATA_FILE, a JSON object. Raise ValueError if the key is not there."""
    numbers = json.loads(DATA_FILE.read_text(encoding="utf-8"))
    if key not in numbers:
        raise ValueError(f"Unknown key: {key}")
    return numbers[key]


# TOOL_METADATA: {"name": "fetch_data", "description": "Read a number from the bundled data file", "parameters": {"key": "str"}}
