import random
import re
from typing import Any, Dict, List

from mcp_server.tools.beds import BEDS, PLANTS


def parse_readings(text: str) -> Dict[str, Any]:
    """Read lines like `A1 temp=21.5C moisture=48%`. A temperature may be negative, or in F, which is converted.

    Returns "readings" (bed, temp_c rounded to one decimal, moisture as an int) and "skipped", the number of other lines.
    Blank lines and lines that start with # are not counted.
    """
    readings, skipped = [], 0
    for line in text.splitlines():
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        match = re.fullmatch(r"(\w+) temp=(-?\d+(?:\.\d+)?)([CF]) moisture=(\d+)%", line)
        if not match:
            skipped += 1
            continue
        temp = float(match[2])
        if match[3] == "F":
            temp = (temp - 32) * 5 / 9
        readings.append({"bed": match[1], "temp_c": round(temp, 1), "moisture": int(match[4])})
    return {"readings": readings, "skipped": skipped}


def check_alerts(readings: List[Dict[str, Any]]) -> List[Dict[str, Any]]:
    """One alert (bed, kind, message) for each limit of its crop that a reading breaks: "dry" below min_moisture, then
    "hot" above max_temp. Readings of beds that are not planted are left out."""
    alerts = []
    for reading in readings:
        if reading["bed"] not in BEDS:
            continue
        plant = PLANTS[BEDS[reading["bed"]]["crop"]]
        if reading["moisture"] < plant["min_moisture"]:
            alerts.append({"bed": reading["bed"], "kind": "dry", "message": "The soil needs water soon"})
        if reading["temp_c"] > plant["max_temp"]:
            alerts.append({"bed": reading["bed"], "kind": "hot", "message": "Open the vents above this bed"})
    return alerts


def sample_probe(bed: str, count: int = 3) -> Dict[str, Any]:
    """Simulate a probe: "bed", "samples" (`count` random whole percentages from 30 to 70) and "lowest", the least."""
    samples = [random.randint(30, 70) for _ in range(count)]
    return {"bed": bed, "samples": samples, "lowest": min(samples)}
