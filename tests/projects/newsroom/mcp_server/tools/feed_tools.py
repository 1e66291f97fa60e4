"""Reading and sifting the (mock) news feed."""

import json
import random
import time
from datetime import datetime

from .tracing import traced

MOCK_FEEDS = {
    "tech": [
        {"title": "Chip plant opens in Dresden", "source": "Wire", "views": 5400, "tags": ["chips", "europe"]},
        {"title": "Open database hits version 3", "source": "DevDaily", "views": 1200, "tags": ["databases"]},
        {"title": "Battery recycling gets cheaper", "source": "Wire", "views": 980, "tags": ["energy", "europe"]},
        {"title": "Quantum chip passes a test", "source": "LabNotes", "views": 3100, "tags": ["chips", "science"]},
    ],
    "sport": [
        {"title": "Marathon record falls", "source": "Track", "views": 8800, "tags": ["running"]},
        {"title": "Rowers win by a length", "source": "Wire", "views": 450, "tags": ["rowing", "europe"]},
    ],
}


@traced
def fetch_articles(category: str, limit: int = 10) -> str:
    """Fetch articles from the mock feed.

    Args:
        category: Feed name, case-insensitive.
        limit: Maximum number of articles.

    Returns:
        JSON string with category, articles, count and fetched_at, or with error for an unknown feed.
    """
    try:
        key = category.lower()
        if key not in MOCK_FEEDS:
            raise ValueError(f"Unknown category '{category}'. Available: {', '.join(MOCK_FEEDS)}")
        articles = MOCK_FEEDS[key][:limit]
        return json.dumps({"category": key, "articles": articles, "count": len(articles), "fetched_at": datetime.now().isoformat()})
    except Exception as e:
        return json.dumps({"error": str(e)})


@traced
def filter_articles(articles_json: str, min_views: int = 1000, keyword: str = "") -> str:
    """Keep articles with at least min_views views whose title contains the keyword, ignoring case.

    Returns:
        JSON string with kept (most viewed first), dropped (a count) and elapsed_ms.
    """
    try:
        started = time.perf_counter()
        articles = json.loads(articles_json)
        kept = [a for a in articles if a.get("views", 0) >= min_views and keyword.lower() in a["title"].lower()]
        kept.sort(key=lambda a: a["views"], reverse=True)
        elapsed = int((time.perf_counter() - started) * 1000)
        return json.dumps({"kept": kept, "dropped": len(articles) - len(kept), "elapsed_ms": elapsed})
    except Exception as e:
        return json.dumps({"error": f"Filtering failed: {e}"})


@traced
def collect_tags(articles: list[dict]) -> dict:
    """Return the distinct tags and sources of the articles, as lists under tags and sources, and tag_count."""
    tags = set()
    for article in articles:
        tags.update(article.get("tags", []))
    return {"tags": list(tags), "sources": list({a["source"] for a in articles}), "tag_count": len(tags)}


@traced
def score_engagement(title: str, views: int) -> dict:
    """Mock engagement analysis.

    Returns title, reach ("viral" from 5000 views, "solid" from 1000, else "niche"), a random
    sentiment (positive or negative) and a random confidence between 0.5 and 1.
    """
    reach = "viral" if views >= 5000 else "solid" if views >= 1000 else "niche"
    return {"title": title, "reach": reach, "sentiment": random.choice(["positive", "negative"]), "confidence": round(random.uniform(0.5, 1), 2)}
