import json
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Dict, List, Optional

PLANTS = json.loads((Path(__file__).parents[2] / "data" / "plants.json").read_text())
BEDS: Dict[str, Dict[str, Any]] = {}
TANK = {"litres": 100.0}


def plant_bed(bed: str, crop: str, planted_on: str, area_m2: float = 1.0) -> Dict[str, Any]:
    """Plant a crop (any letter case) in an empty bed, and store the bed under its name.

    Returns {"success": True, "bed": record}. The record has crop (lower case), area_m2, harvest_on (ISO date, from the
    plant's days_to_harvest) and watered_l (0). An unknown crop or a bed in use gives {"success": False, "error": ...}.
    """
    crop = crop.lower()
    if crop not in PLANTS:
        return {"success": False, "error": f"We have no seeds for {crop}"}
    if bed in BEDS:
        return {"success": False, "error": f"Bed {bed} already holds {BEDS[bed]['crop']}"}
    harvest = date.fromisoformat(planted_on) + timedelta(days=PLANTS[crop]["days_to_harvest"])
    BEDS[bed] = {"crop": crop, "area_m2": area_m2, "harvest_on": harvest.isoformat(), "watered_l": 0}
    return {"success": True, "bed": BEDS[bed]}


def water_bed(bed: str, litres_per_m2: float) -> Dict[str, Any]:
    """Water a bed from the tank. If the tank holds too little, the bed gets what is left.

    Adds to the bed's watered_l. Returns given_l, tank_l and short (whether the bed got less than was asked).
    Raises ValueError for an unknown bed or an amount that is not positive.
    """
    if bed not in BEDS or litres_per_m2 <= 0:
        raise ValueError("cannot water that")
    wanted = litres_per_m2 * BEDS[bed]["area_m2"]
    given = min(wanted, TANK["litres"])
    TANK["litres"] -= given
    BEDS[bed]["watered_l"] += given
    return {"given_l": given, "tank_l": TANK["litres"], "short": given < wanted}


def list_beds(family: Optional[str] = None, limit: int = 10) -> List[Dict[str, Any]]:
    """The beds' records, each with its "name", soonest harvest first and then by name; at most `limit` of the family."""
    found = [{"name": name, **bed} for name, bed in BEDS.items() if family in (None, PLANTS[bed["crop"]]["family"])]
    return sorted(found, key=lambda bed: (bed["harvest_on"], bed["name"]))[:limit]
