"""Turning form submissions into scored leads."""

import json
import random
import string
from datetime import datetime, timedelta

from .calls import logged

FREE_MAIL = ["gmail.com", "yahoo.com", "outlook.com"]
URGENT_WORDS = ["asap", "urgent", "this week"]


@logged
def parse_form(payload_json: str) -> str:
    """Normalise a form submission.

    Returns:
        JSON with a random lead_id, name (title case), email (lower case), domain, budget (a number, from
        text like "$12,000"), notes and received_at.
    """
    try:
        form = json.loads(payload_json)
        email = form.get("email", "").strip().lower()
        return json.dumps({
            "lead_id": "".join(random.choices(string.ascii_uppercase + string.digits, k=6)),
            "name": form.get("name", "Unknown").strip().title(),
            "email": email,
            "domain": email.split("@")[-1],
            "budget": float(form.get("budget", "0").replace("$", "").replace(",", "")),
            "notes": form.get("notes", ""),
            "received_at": datetime.now().strftime("%d/%m/%Y %H:%M"),
        })
    except Exception as e:
        return json.dumps({"success": False, "error": str(e)})


@logged
def score_lead(lead: dict) -> dict:
    """Score a lead: 40 points for a budget of 10000 or more (20 from 2000), 30 for a domain outside FREE_MAIL, 30
    if the notes hold one of URGENT_WORDS in any case. Returns score, tier ("Hot Lead" from 70, "Warm Lead" from
    40, else "Cold Lead") and reasons, one phrase for each rule that gave points."""
    score, reasons = 0, []
    if lead["budget"] >= 10000:
        score += 40
        reasons.append(f"Large budget (${lead['budget']:,.0f})")
    elif lead["budget"] >= 2000:
        score += 20
        reasons.append("Medium budget")
    if lead["domain"] not in FREE_MAIL:
        score += 30
        reasons.append("Company email")
    if any(word in lead["notes"].lower() for word in URGENT_WORDS):
        score += 30
        reasons.append("Urgent need")
    return {"score": score, "tier": "Hot Lead" if score >= 70 else "Warm Lead" if score >= 40 else "Cold Lead", "reasons": reasons}


@logged
def next_slot(duration_minutes: int = 30) -> dict:
    """The next Tuesday after today at 15:00. Returns start and end as 'YYYY-MM-DD HH:MM:SS'."""
    now = datetime.now()
    start = (now + timedelta(days=(1 - now.weekday()) % 7 or 7)).replace(hour=15, minute=0, second=0)
    end = start + timedelta(minutes=duration_minutes)
    return {"start": start.strftime("%Y-%m-%d %H:%M:%S"), "end": end.strftime("%Y-%m-%d %H:%M:%S")}
