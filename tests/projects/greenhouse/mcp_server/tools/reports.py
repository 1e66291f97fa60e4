import hashlib
import hmac
import json
import xml.etree.ElementTree as ET
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Dict, List
from urllib.parse import urlencode

from mcp_server.tools.beds import BEDS, TANK

OUT = Path(__file__).parents[2] / "out"
HOOK = "https://hooks.example/greenhouse"
SIGNING_WORD = b"demo"


def daily_digest(alerts: List[Dict[str, Any]], title: str = "Greenhouse") -> str:
    """A Markdown digest: the title, the number of alerts, a line for each alert with its bed and kind, in the order
    given, and the litres left in the tank."""
    lines = [f"# {title}", "", f"There are {len(alerts)} alerts today."]
    lines += [f"- Bed {alert['bed']} is too {alert['kind']}" for alert in alerts]
    lines += ["", f"The tank still holds {TANK['litres']:.0f} litres."]
    return "\n".join(lines)


def export_xml(filename: str) -> Dict[str, Any]:
    """Write OUT/filename: <beds> with a <bed name=".." crop=".."> for each bed by name, whose text is harvest_on.

    Returns the "path" and the "count" of beds."""
    root = ET.Element("beds")
    for name in sorted(BEDS):
        ET.SubElement(root, "bed", name=name, crop=BEDS[name]["crop"]).text = BEDS[name]["harvest_on"]
    OUT.mkdir(exist_ok=True)
    ET.ElementTree(root).write(OUT / filename, encoding="utf-8", xml_declaration=True)
    return {"path": str(OUT / filename), "count": len(BEDS)}


def build_webhook(event: str, payload: Dict[str, Any]) -> Dict[str, Any]:
    """Describe a request without sending it: "url" (HOOK with the query parameters event and v=2), "body" (the payload as
    compact JSON with sorted keys), "signature" (hex HMAC-SHA256 of the body under SIGNING_WORD) and "built_at" (UTC)."""
    body = json.dumps(payload, sort_keys=True, separators=(",", ":"))
    return {
        "url": f"{HOOK}?{urlencode({'event': event, 'v': 2})}",
        "body": body,
        "signature": hmac.new(SIGNING_WORD, body.encode(), hashlib.sha256).hexdigest(),
        "built_at": datetime.now(timezone.utc).isoformat(),
    }
