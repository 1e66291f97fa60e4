"""Tools over the REST API of an issue tracker. Every body is JSON, and every request needs the bearer token.

GET /issues?state=...       200 {"items": [issue, ...], "next_page": number or null}, in no useful order. It is paged:
                            pass `next_page` as the query parameter `page`. `state` is required.
GET /issues/<id>            200 issue.
GET /issues/<id>/comments   200 {"items": [comment, ...]}, oldest first, not paged.
POST /issues                Takes {"title", "priority"}. 201 issue.
PATCH /issues/<id>          Takes the fields to change, and no others. 200 issue.
POST /issues/<id>/comments  Takes {"text"}. 201 comment.

A route with an unknown <id> gives 404. An issue is {"id", "title", "state": "open" or "closed", "priority": "high",
"normal" or "low", "labels": [text, ...], "team": text or null, "blocked_by": [id, ...]}. A comment is {"author",
"text", "internal": true or false}.
"""

import os
from typing import Literal

import httpx2  # FastMCP's own HTTP library, with the interface of httpx
from fastmcp.exceptions import ToolError

State = Literal["open", "closed"]
Priority = Literal["high", "normal", "low"]
Team = Literal["apps", "core", "web"]

POINTS = {"high": 3, "normal": 2, "low": 1}

UNKNOWN_ISSUE = "Unknown issue."
EMPTY_TITLE = "The title is empty."
ISSUE_CLOSED = "The issue is closed."

api = httpx2.Client(
    base_url=os.environ["TRACKER_URL"],
    headers={"Authorization": f"Bearer {os.environ['TRACKER_TOKEN']}"},
    trust_env=False,
    timeout=None,
)


def get_issue(issue_id: int) -> dict:
    """The issue as the API gives it. Raises ToolError(UNKNOWN_ISSUE) on a 404."""
    response = api.get(f"/issues/{issue_id}")
    if response.status_code == 404:
        raise ToolError(UNKNOWN_ISSUE)
    return response.json()


def find_issues(state: State = "open", label: str | None = None) -> list[dict]:
    """Return the issues in this state, from all pages, as the API gives them: most POINTS first, then by rising id.

    With a label that is not None, even an empty one, keep only the issues that have exactly that label. The API
    cannot filter by label.
    """
    params = {"state": state}
    found = []
    while True:
        page = api.get("/issues", params=params).json()
        found += [issue for issue in page["items"] if label is None or label in issue["labels"]]
        if page["next_page"] is None:
            return sorted(found, key=lambda issue: (-POINTS[issue["priority"]], issue["id"]))
        params["page"] = page["next_page"]


def issue_digest(issue_id: int, with_internal: bool = False) -> dict:
    """Return {"title", "comments", "authors", "latest"} for an issue. Raise ToolError(UNKNOWN_ISSUE) on a 404.

    Internal comments are left out of everything, unless with_internal is set. `comments` is the number of comments,
    `authors` lists each author once, in the order of their first comments, and `latest` is the text of the newest
    comment, or None if there is none.
    """
    issue = get_issue(issue_id)
    comments = api.get(f"/issues/{issue_id}/comments").json()["items"]
    shown = [comment for comment in comments if with_internal or not comment["internal"]]
    return {
        "title": issue["title"],
        "comments": len(shown),
        "authors": list(dict.fromkeys(comment["author"] for comment in shown)),
        "latest": shown[-1]["text"] if shown else None,
    }


def open_issue(title: str, priority: Priority = "normal") -> dict:
    """Create an issue unless it is open already, and return {"id", "created": True or False}.

    First strip the title, and turn each run of whitespace in it into one space. Raise ToolError(EMPTY_TITLE) if
    nothing is left. If an open issue has that title, with both in lower case, write nothing and return its id; no two
    open issues share a title. Otherwise post the cleaned title, in its own case, and the priority.
    """
    title = " ".join(title.split())
    if not title:
        raise ToolError(EMPTY_TITLE)
    for issue in find_issues("open"):
        if issue["title"].lower() == title.lower():
            return {"id": issue["id"], "created": False}
    created = api.post("/issues", json={"title": title, "priority": priority}).json()
    return {"id": created["id"], "created": True}


def relabel_issue(issue_id: int, add: list[str], remove: list[str]) -> dict:
    """Change the labels of an issue, open or closed, and return {"labels": the new ones, "changed": True or False}.

    Strip each given label and put it in lower case; ignore those that are then empty. A label in both lists is removed.
    The new labels are sorted, without repeats. Patch `labels` with them only if they differ, as a set, from the old
    ones; `changed` says whether they do. Raise ToolError(UNKNOWN_ISSUE) on a 404.
    """
    old = set(get_issue(issue_id)["labels"])
    added = {label.strip().lower() for label in add if label.strip()}
    removed = {label.strip().lower() for label in remove}
    labels = sorted((old | added) - removed)
    changed = set(labels) != old
    if changed:
        api.patch(f"/issues/{issue_id}", json={"labels": labels})
    return {"labels": labels, "changed": changed}


def assign_issue(issue_id: int, teams: list[Team]) -> dict:
    """Give an issue to the least loaded of these teams, and return {"team", "load"}.

    A team's load is the sum of the POINTS of its open issues, leaving out this one. Of teams with equal loads, take
    the first in `teams`. With no teams, the issue goes to nobody: `team` and `load` are None. Patch `team` only if it
    changes. Before all that, raise ToolError(UNKNOWN_ISSUE) on a 404, and ToolError(ISSUE_CLOSED) for a closed issue.
    """
    issue = get_issue(issue_id)
    if issue["state"] == "closed":
        raise ToolError(ISSUE_CLOSED)
    loads = dict.fromkeys(teams, 0)
    for other in find_issues("open"):
        if other["team"] in loads and other["id"] != issue_id:
            loads[other["team"]] += POINTS[other["priority"]]
    team = min(loads, key=loads.get, default=None)
    if team != issue["team"]:
        api.patch(f"/issues/{issue_id}", json={"team": team})
    return {"team": team, "load": loads.get(team)}


def close_issue(issue_id: int, note: str = "") -> dict:
    """Close an issue unless an open one blocks it, and return {"closed": True or False, "blockers": [id, ...]}.

    Raise ToolError(UNKNOWN_ISSUE) on a 404, and ToolError(ISSUE_CLOSED) for a closed issue. The blockers are those ids
    in its `blocked_by` that GET /issues lists as open, each once, in rising order. If there are any, write nothing.
    Otherwise post the stripped note as a comment, unless it is empty, and then patch `state` to "closed".
    """
    issue = get_issue(issue_id)
    if issue["state"] == "closed":
        raise ToolError(ISSUE_CLOSED)
    blockers = sorted(other["id"] for other in find_issues("open") if other["id"] in issue["blocked_by"])
    if blockers:
        return {"closed": False, "blockers": blockers}
    if note.strip():
        api.post(f"/issues/{issue_id}/comments", json={"text": note.strip()})
    api.patch(f"/issues/{issue_id}", json={"state": "closed"})
    return {"closed": True, "blockers": []}
