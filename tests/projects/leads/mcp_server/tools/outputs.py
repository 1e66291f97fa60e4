"""Mock sheet, mail and chat."""

import csv
import json
import os
import time
from collections import Counter
from datetime import datetime

from .calls import logged

SHEET = "results/outputs/leads.csv"
CHAT = "results/outputs/chat.jsonl"
COLUMNS = ["added", "lead_id", "name", "tier", "score"]


@logged
def append_row(lead_id: str, name: str, tier: str, score: int) -> dict:
    """Append a row to SHEET, with a header of COLUMNS if it is new. Returns success, row (its number, the header
    being 1) and a message."""
    os.makedirs(os.path.dirname(SHEET), exist_ok=True)
    new = not os.path.exists(SHEET)
    with open(SHEET, "a", newline="", encoding="utf-8") as f:
        writer = csv.writer(f)
        if new:
            writer.writerow(COLUMNS)
        writer.writerow([datetime.now().isoformat(), lead_id, name, tier, score])
    with open(SHEET, newline="", encoding="utf-8") as f:
        row = sum(1 for _ in csv.reader(f))
    return {"success": True, "row": row, "message": f"Mock Sheets: wrote row {row} to {SHEET}"}


@logged
def render_email(name: str, slot_start: str, tier: str) -> dict:
    """An HTML invitation that greets the lead by first name and gives the slot. Returns subject, html and priority
    (true for "Hot Lead")."""
    first = name.split()[0]
    html = f"""<html><body style="font-size: 14px; margin: 0">
    <h2>Hi {first}! 👋</h2>
    <p>Thanks for reaching out. Shall we talk on <b>{slot_start}</b>?</p>
    <p>&copy; {datetime.now().year} The Sales Team</p></body></html>"""
    return {"subject": f"Let's talk, {first}", "html": html, "priority": tier == "Hot Lead"}


@logged
def post_to_chat(channel: str, text: str) -> str:
    """Append {ts, channel, text} to CHAT. The channel gets a leading # if it has none. Returns JSON with ok, channel, ts."""
    time.sleep(0.2)
    entry = {"ts": f"{time.time():.6f}", "channel": channel if channel.startswith("#") else f"#{channel}", "text": text}
    os.makedirs(os.path.dirname(CHAT), exist_ok=True)
    with open(CHAT, "a", encoding="utf-8") as f:
        f.write(json.dumps(entry) + "\n")
    return json.dumps({"ok": True, "channel": entry["channel"], "ts": entry["ts"]})


@logged
def summarize_sheet() -> str:
    """A plain-text summary of SHEET: the number of leads, the count for each tier, and the mean score."""
    if not os.path.exists(SHEET):
        return "No leads yet."
    with open(SHEET, newline="", encoding="utf-8") as f:
        rows = list(csv.DictReader(f))
    text = "=" * 30 + "\nLEAD SUMMARY\n" + "=" * 30 + f"\nTotal leads: {len(rows)}\n"
    for tier, count in Counter(r["tier"] for r in rows).most_common():
        text += "  • " + tier + ": " + str(count) + "\n"
    return text + "Average score: %.1f" % (sum(int(r["score"]) for r in rows) / len(rows))
