"""Writing and sending the digest."""

import hashlib
import json
import os
from datetime import datetime, timezone

from .tracing import traced

OUTPUT_DIR = os.path.join(os.path.dirname(__file__), "..", "..", "results", "outputs")
DELIVERIES = "data/deliveries.json"


@traced
def build_digest(articles_json: str, top: int = 2) -> dict:
    """Write a Markdown digest of the first `top` articles, with each one's title, source and views,
    and the total views of all the articles.

    Returns:
        Dict with markdown, included (how many articles it lists) and length (of the markdown).
    """
    articles = json.loads(articles_json)
    lines = [f"# 📰 Morning Digest — {datetime.now().strftime('%B %d, %Y')}", ""]
    for rank, article in enumerate(articles[:top], 1):
        lines.append(f"{rank}. **{article['title']}** ({article['source']}) 👀 {article['views']:,} views")
    if not articles:
        lines.append("Nothing new today.")
    lines += ["", f"📊 Total reach: {sum(a['views'] for a in articles):,}"]
    markdown = "\n".join(lines)
    return {"markdown": markdown, "included": len(articles[:top]), "length": len(markdown)}


@traced
def send_digest(to: str, subject: str, body: str) -> str:
    """Send the digest (mock: saved as a .txt file in OUTPUT_DIR, with the recipient, subject and body).

    Returns:
        JSON string with status "sent", message_id, path and a message. An address without @ gives
        status "error" and a message.
    """
    if "@" not in to:
        return json.dumps({"status": "error", "message": f"❌ Invalid recipient: {to}"})
    os.makedirs(OUTPUT_DIR, exist_ok=True)
    now = datetime.now(timezone.utc)
    path = os.path.abspath(os.path.join(OUTPUT_DIR, f"email_{now.strftime('%Y%m%d_%H%M%S')}.txt"))
    with open(path, "w", encoding="utf-8") as f:
        f.write(f"To: {to}\nSubject: {subject}\nDate: {now.isoformat()}\n\n{body}\n")
    message_id = hashlib.md5(f"{path}{now.timestamp()}".encode()).hexdigest()[:12]
    return json.dumps({"status": "sent", "message_id": message_id, "path": path, "message": f"✅ Digest sent to {to}"})


@traced
def log_delivery(message_id: str, recipient: str) -> dict:
    """Append {message_id, recipient, logged_at} to the list in DELIVERIES. Returns total, the length of the list."""
    with open(DELIVERIES, encoding="utf-8") as f:
        rows = json.load(f)
    rows.append({"message_id": message_id, "recipient": recipient, "logged_at": datetime.now().strftime("%Y-%m-%d %H:%M:%S")})
    with open(DELIVERIES, "w", encoding="utf-8") as f:
        json.dump(rows, f, indent=2)
    return {"total": len(rows)}
