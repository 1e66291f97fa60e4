"""Tools over the HTTP API of a bike-share operator. Every body is JSON.

GET /stations                 200 {"items": [station, ...], "next": cursor or null}, in no useful order. It is paged:
                              pass `next` as the query parameter `cursor`. The parameter `district` filters exactly.
GET /stations/<id>            200 station, or 404.
GET /stations/<id>/trips      200 {"minutes": [length of each trip]}, 404, or 503 while the station's meter is busy.
POST /holds                   Takes {"station": id, "rider", "kind"}. 201 hold, 404 for an unknown station, or 409
                              {"reason": "rider_has_hold", "closed" or "none_left"}.
DELETE /holds/<id>?rider=...  200 hold, 404, or 403 if the hold is another rider's.

A station is {"id", "name", "district", "x", "y", "open", "docks", "bikes": {"classic", "electric"}}, with x and y
in whole metres. A hold is {"id", "station", "rider", "kind"}; it takes one bike off the station's count.
"""

from typing import Literal

import httpx2
from fastmcp import Context
from fastmcp.exceptions import ToolError

Kind = Literal["classic", "electric"]

UNKNOWN_STATION = "Unknown station."
NOT_YOURS = "This hold belongs to another rider."
METER_BUSY = "The meter is busy."


def api(ctx: Context) -> httpx2.AsyncClient:
    """The shared client, which has the interface of httpx and knows the base URL. Do not close it."""
    return ctx.lifespan_context["client"]


async def list_stations(ctx: Context, district: str | None = None) -> list[dict]:
    """Return the stations of all pages as the API gives them, open or not, sorted by id.

    With a district that is not None, even an empty one, return only the stations of that district.
    """
    params = {} if district is None else {"district": district}
    stations = []
    while True:
        page = (await api(ctx).get("/stations", params=params)).json()
        stations += page["items"]
        if page["next"] is None:
            return sorted(stations, key=lambda station: station["id"])
        params["cursor"] = page["next"]


async def station_status(ctx: Context, station_id: int) -> dict:
    """Return {"name", "bikes", "free_docks", "state"} for a station. Raise ToolError(UNKNOWN_STATION) on a 404.

    `bikes` counts both kinds, and free_docks is docks minus that. The state is the first that applies: "closed";
    "empty" with no bikes; "low" if the bikes fill 25% of the docks or less; "crowded" if they fill more
    than 75%; "normal".
    """
    response = await api(ctx).get(f"/stations/{station_id}")
    if response.is_error:
        raise ToolError(UNKNOWN_STATION)
    station = response.json()
    bikes, docks = sum(station["bikes"].values()), station["docks"]
    if not station["open"]:
        state = "closed"
    elif bikes == 0:
        state = "empty"
    elif bikes <= docks * 0.25:
        state = "low"
    elif bikes > docks * 0.75:
        state = "crowded"
    else:
        state = "normal"
    return {"name": station["name"], "bikes": bikes, "free_docks": docks - bikes, "state": state}


async def nearest_bike(ctx: Context, x: int, y: int, kind: Kind, max_metres: int = 1000) -> dict:
    """Find the nearest open station that has a bike of this kind, at most max_metres away.

    The distance is the difference in x plus the difference in y. Of stations equally near, take the one with more
    bikes of this kind, then the lower id. Return {"station_id", "metres"}, both None if there is no such station.
    """
    choices = []
    for station in await list_stations(ctx):
        metres = abs(station["x"] - x) + abs(station["y"] - y)
        if station["open"] and station["bikes"][kind] and metres <= max_metres:
            choices.append((metres, -station["bikes"][kind], station["id"]))
    if not choices:
        return {"station_id": None, "metres": None}
    metres, _, station_id = min(choices)
    return {"station_id": station_id, "metres": metres}


async def hold_bike(ctx: Context, station_id: int, rider: str, kind: Kind, accept_other: bool = False) -> dict:
    """Hold a bike for the rider, whose name is sent as it is. Return {"held": True, "hold_id", "kind"}.

    If the API answers "none_left" and accept_other is set, ask once more, for the other kind; `kind` in the result
    is the one that was held. If the last answer is a 409, return {"held": False, "reason": its reason}.
    Raise ToolError(UNKNOWN_STATION) on a 404.
    """
    request = {"station": station_id, "rider": rider, "kind": kind}
    response = await api(ctx).post("/holds", json=request)
    if accept_other and response.json().get("reason") == "none_left":
        request["kind"] = "electric" if kind == "classic" else "classic"
        response = await api(ctx).post("/holds", json=request)
    if response.status_code == 404:
        raise ToolError(UNKNOWN_STATION)
    if response.status_code == 409:
        return {"held": False, "reason": response.json()["reason"]}
    return {"held": True, "hold_id": response.json()["id"], "kind": request["kind"]}


async def release_hold(ctx: Context, hold_id: int, rider: str) -> dict:
    """Delete the rider's hold, and return {"released": True, "station_id": where the bike stands}.

    A hold that does not exist gives {"released": False, "station_id": None}. Raise ToolError(NOT_YOURS) on a 403.
    """
    response = await api(ctx).delete(f"/holds/{hold_id}", params={"rider": rider})
    if response.status_code == 403:
        raise ToolError(NOT_YOURS)
    if response.status_code == 404:
        return {"released": False, "station_id": None}
    return {"released": True, "station_id": response.json()["station"]}


async def trip_summary(ctx: Context, station_id: int) -> dict:
    """Return {"trips", "total_minutes", "longest", "requests"} for a station's trips of 2 minutes or more.

    `trips` is their number, and `longest` is None if there are none. After a 503, ask again at once, making three
    requests at most; `requests` is how many were made. Raise ToolError(UNKNOWN_STATION) on a 404, and
    ToolError(METER_BUSY) if all three gave 503.
    """
    for attempt in (1, 2, 3):
        response = await api(ctx).get(f"/stations/{station_id}/trips")
        if response.status_code == 404:
            raise ToolError(UNKNOWN_STATION)
        if response.is_success:
            trips = [minutes for minutes in response.json()["minutes"] if minutes >= 2]
            return {
                "trips": len(trips),
                "total_minutes": sum(trips),
                "longest": max(trips, default=None),
                "requests": attempt,
            }
    raise ToolError(METER_BUSY)
