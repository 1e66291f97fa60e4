"""Tools that ask a language model about product reviews, through OpenAI-style chat completions.

Each asks with `ask`, and no more often than its docstring says. A review goes to the model as it is, even if empty.
"""

import json
import os
import re
from typing import Literal

import httpx2  # FastMCP's own HTTP library, with the interface of httpx
from fastmcp.exceptions import ToolError

Language = Literal["English", "French", "German"]

MODEL = "desk-small"
SENTIMENTS = ("positive", "negative", "mixed")

DETECT = "Name the language of this review, in one English word."
TRANSLATE = "Translate this review from {source} into {target}. Give only the translation."
CLASSIFY = "Is this review positive, negative or mixed? Answer in one word."
RATE = "How many stars, from 1 to 5, would the writer of this review give?"
RATE_AGAIN = "Rate this review with a single digit from 1 to 5, and nothing else."
ASPECTS = 'List what this review judges, as JSON: {"aspects": [{"name": text, "score": -2 to 2}]}.'
ROUTE = "Which of these queues should see this review: {queues}? Give one on each line, the most urgent first."
SUMMARISE = "Summarise these reviews in at most {max_words} words."

NO_JSON = "The model gave no JSON."
NO_REVIEWS = "There are no reviews."
TOO_SHORT = "max_words must be at least 1."

api = httpx2.Client(
    base_url=os.environ["LLM_URL"],
    headers={"Authorization": f"Bearer {os.environ['LLM_KEY']}"},
    trust_env=False,
    timeout=None,
)


def ask(instruction: str, text: str) -> str:
    """Send the instruction as the system message and the text as the user's. Return the answer, stripped."""
    messages = [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
    response = api.post("/chat/completions", json={"model": MODEL, "messages": messages})
    return response.raise_for_status().json()["choices"][0]["message"]["content"].strip()


def translate_review(review: str, target: Language = "English") -> dict:
    """Return {"source": the review's language, "text": the review in the target language}.

    Ask DETECT about the review. The source is that answer without full stops at its end, with its first letter in upper
    case and the rest in lower. If it is the target, the text is the review itself. Otherwise ask TRANSLATE, filled in,
    about the review: the text is that answer without double quotes (") at either end.
    """
    source = ask(DETECT, review).rstrip(".").capitalize()
    if source == target:
        return {"source": source, "text": review}
    return {"source": source, "text": ask(TRANSLATE.format(source=source, target=target), review).strip('"')}


def classify_review(review: str) -> str:
    """Ask CLASSIFY about the review, and return the first word of the answer that is in SENTIMENTS, or "unclear".

    The words are the runs of the letters a to z, once the answer is in lower case.
    """
    for word in re.findall(r"[a-z]+", ask(CLASSIFY, review).lower()):
        if word in SENTIMENTS:
            return word
    return "unclear"


def estimate_stars(review: str) -> dict:
    """Ask RATE about the review, and return {"stars": a whole number, "asked": how often the model was asked}.

    The stars are the first run of digits in the answer. If there is none, or it is not from 1 to 5, ask RATE_AGAIN
    about the review, once, and read that answer in the same way. If that fails too, `stars` is None.
    """
    for asked, instruction in enumerate((RATE, RATE_AGAIN), 1):
        digits = re.search(r"\d+", ask(instruction, review))
        if digits and 1 <= int(digits[0]) <= 5:
            return {"stars": int(digits[0]), "asked": asked}
    return {"stars": None, "asked": asked}


def extract_aspects(review: str) -> dict:
    """Ask ASPECTS about the review, and return {"praised": [name, ...], "faulted": [name, ...]}.

    The JSON runs from the answer's first "{" to its last "}", and has the form that ASPECTS asks for. Raise
    ToolError(NO_JSON) if the answer has no "{". Put the names in lower case, and add up the scores of equal names.
    Those above 0 are praised, highest first, and those below 0 are faulted, lowest first. Ties go by name, from a to z.
    """
    answer = ask(ASPECTS, review)
    if "{" not in answer:
        raise ToolError(NO_JSON)
    scores = {}
    for aspect in json.loads(answer[answer.index("{") : answer.rindex("}") + 1])["aspects"]:
        name = aspect["name"].lower()
        scores[name] = scores.get(name, 0) + aspect["score"]
    names = sorted(scores, key=lambda name: (-abs(scores[name]), name))
    return {
        "praised": [name for name in names if scores[name] > 0],
        "faulted": [name for name in names if scores[name] < 0],
    }


def route_review(review: str, queues: list[str]) -> list[str]:
    """Return the queues that the model picks for the review, in its order, each once and spelled as in `queues`.

    With no queues, return [] without asking. Otherwise ask ROUTE, filled in with the queues joined by ", ", about the
    review. From the start of each line of the answer, take off all hyphens, asterisks and spaces. The line then picks
    the first queue that equals it, with both in lower case. Skip a line that picks none.
    """
    if not queues:
        return []
    picked = []
    for line in ask(ROUTE.format(queues=", ".join(queues)), review).splitlines():
        matches = [queue for queue in queues if queue.lower() == line.lstrip("-* ").lower()]
        if matches and matches[0] not in picked:
            picked.append(matches[0])
    return picked


def summarise_reviews(reviews: list[str], max_words: int = 20) -> dict:
    """Return {"summary", "reviews": how many were sent, "cut": whether the answer had more than max_words words}.

    Raise ToolError(TOO_SHORT) if max_words is below 1. Strip the reviews, and drop empty ones and later repeats; raise
    ToolError(NO_REVIEWS) if none is left. Ask SUMMARISE, filled in, about the rest, in order and joined by newlines.
    The summary is the answer's first max_words words, split at whitespace and joined by single spaces.
    """
    if max_words < 1:
        raise ToolError(TOO_SHORT)
    kept = list(dict.fromkeys(review.strip() for review in reviews if review.strip()))
    if not kept:
        raise ToolError(NO_REVIEWS)
    words = ask(SUMMARISE.format(max_words=max_words), "\n".join(kept)).split()
    return {"summary": " ".join(words[:max_words]), "reviews": len(kept), "cut": len(words) > max_words}
