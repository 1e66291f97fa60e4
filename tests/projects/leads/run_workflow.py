"""Score two form submissions, and invite the better one."""

import asyncio
import json
from pathlib import Path

from fastmcp import Client

FORMS = [
    {"name": "ines duarte", "email": "Ines@Harbourworks.example", "budget": "$12,500", "notes": "We need this ASAP please"},
    {"name": "Tom Okafor", "email": "tom.o@gmail.com", "budget": "900", "notes": "Just looking around for now"},
]


async def main():
    async with Client("mcp_server/server.py") as client:

        async def call(tool, **arguments):
            return json.loads((await client.call_tool(tool, arguments)).content[0].text)

        for form in FORMS:
            lead = await call("parse_form", payload_json=json.dumps(form))
            scored = await call("score_lead", lead=lead)
            await call("append_row", lead_id=lead["lead_id"], name=lead["name"], tier=scored["tier"], score=scored["score"])
            if scored["score"] >= 70:
                slot = await call("next_slot")
                mail = await call("render_email", name=lead["name"], slot_start=slot["start"], tier=scored["tier"])
                await call("post_to_chat", channel="sales", text=f"Invited: {mail['subject']}")
        Path("results/summary.txt").write_text((await client.call_tool("summarize_sheet", {})).content[0].text)


asyncio.run(main())
