"""The services that the suite's `issue_tracker`, `review_desk` and `contact_sync` are recorded against, on loopback.

Record again, after changing a service, a runner or what a tool sends, from `tests`:

    python -m support.suite_services [WORKFLOW ...]

That starts each service, and has `mcpflow record` rewrite the workflow's `recording.har`. Then run `mcpflow audit` on
the workflow: its cases rest on the recorded answers.
"""

import json
import os
import re
import secrets
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support.contact_service import AddressBook
from support.projects import REPOSITORY

NOT_FOUND = 404, {"error": "not found"}


class Tracker:
    """The API that `issue_tracker/mcp_server/tools/issues.py` describes."""

    PAGE_SIZE = 3
    FIELDS = ("id", "title", "state", "priority", "labels", "team", "blocked_by")
    ISSUES = (
        (15, "Release the offline mode", "open", "normal", ["release"], "apps", [16, 13, 12]),
        (12, "Search ignores accents", "open", "normal", ["search", "bug"], "web", [13]),
        (18, "Export drops the last row", "closed", "high", ["bug", "export"], "core", []),
        (17, "Broken link in the footer", "open", "low", ["bug"], "web", []),
        (11, "Login fails after a reset", "open", "high", ["bug", "login"], "core", []),
        (13, "Rebuild the search index", "closed", "normal", ["search"], "core", []),
        (14, "Add a dark theme", "open", "low", ["idea"], None, []),
        (16, "Sync loses edits", "open", "high", ["sync", "bug"], "core", [11]),
    )
    COMMENTS = (
        (11, "support", "Three customers report this.", False),
        (11, "security", "The reset clears the wrong cookie.", True),
        (11, "qa", "It happens in every browser.", False),
        (11, "support", "A second reset helps.", False),
        (11, "core", "A fix is in review.", True),
        (12, "qa", "Names with an accent are not found.", False),
        (13, "core", "The index is rebuilt.", False),
        (16, "apps", "Two devices must be online.", True),
    )

    def __init__(self):
        self.issues = {row[0]: dict(zip(self.FIELDS, row, strict=True)) for row in self.ISSUES}
        self.comments = {number: [] for number in self.issues}
        for number, author, text, internal in self.COMMENTS:
            self.comments[number].append({"author": author, "text": text, "internal": internal})

    def answer(self, method, path, query, body):
        if (method, path) == ("GET", "/issues"):
            return self._page(query["state"], int(query.get("page", 1)))
        if (method, path) == ("POST", "/issues"):
            return self._create(body["title"], body["priority"])
        found = re.fullmatch(r"/issues/(\d+)(/comments)?", path)
        if not found or (number := int(found[1])) not in self.issues:
            return NOT_FOUND
        match method, found[2]:
            case "GET", None:
                return 200, self.issues[number]
            case "PATCH", None:
                self.issues[number] |= body
                return 200, self.issues[number]
            case "GET", "/comments":
                return 200, {"items": self.comments[number]}
            case "POST", "/comments":
                self.comments[number].append({"author": "triage", "text": body["text"], "internal": False})
                return 201, self.comments[number][-1]
        return NOT_FOUND

    def _page(self, state, page):
        issues = [issue for issue in self.issues.values() if issue["state"] == state]
        end = page * self.PAGE_SIZE
        return 200, {"items": issues[end - self.PAGE_SIZE : end], "next_page": page + 1 if end < len(issues) else None}

    def _create(self, title, priority):
        number = max(self.issues) + 1
        self.issues[number] = dict(zip(self.FIELDS, (number, title, "open", priority, [], None, []), strict=True))
        self.comments[number] = []
        return 201, self.issues[number]


def _aspects(*scores):
    return json.dumps({"aspects": [{"name": name, "score": score} for name, score in scores]})


class ScriptedModel:
    """Chat completions whose answers are as untidy as a model's, so that they take each branch of the tools."""

    def __init__(self):
        # By the start of the instruction, and then by the first phrase that the user's text holds.
        self.script = {
            "Name the language": {"Deckel": "German.", "Jolie": "french", "gift": "ENGLISH.", "": "English"},
            "Translate": {
                "Deckel": '"The lid broke after a week, and the box was wet."',
                "Jolie": "Pretty and quiet, but the handle gets hot.\n",
                "Buyers": '"Käufer mögen Tempo und Aussehen, bemängeln aber Deckel, Griff und Abrechnung."',
            },
            "Is this review": {
                "Boils": "Positive",
                "lid": "**Negative**.",
                "handle": "I would call it mixed: partly positive, partly negative.",
                "gift": "The writer says nothing positively or negatively.",
                "charged": "More negative than positive.",
            },
            "How many stars": {
                "Boils": "5",
                "lid": "1 star out of 5.",
                "handle": "Three stars.",
                "gift": "0, as it gives no opinion.",
                "charged": "6/10",
            },
            "Rate this review": {"handle": "3", "gift": "10 different readers would disagree.", "charged": "Stars: 2"},
            "List what": {
                "Boils": _aspects(("pouring", 1), ("Speed", 2), ("looks", 1)),
                "lid": f"```json\n{_aspects(('box', -1), ('lid', -2), ('durability', -2))}\n```",
                "handle": f"Here it is: {_aspects(('Handle', 1), ('noise', 1), ('handle', -2), ('looks', 2))} Done.",
                "gift": "This review judges nothing.",
                "charged": _aspects(("function", 1), ("price", 0), ("billing", -2), ("Function", -1)),
            },
            "Which of these queues": {
                "lid": "- Shipping\n- quality\n- Returns",
                "handle": "These should see it:\n* SAFETY\n* Quality\n* Safety",
                "gift": "None of them.",
                "charged": "Billing",
            },
            "Summarise": {
                "handle": "Buyers like the speed and looks,\nbut fault the lid, handle and billing.",
                "": "Fast and smart,  but the lid is weak.",
            },
        }

    def answer(self, method, path, query, body):
        if (method, path) != ("POST", "/v1/chat/completions"):
            return NOT_FOUND
        instruction, text = (message["content"] for message in body["messages"])
        answers = next(answers for start, answers in self.script.items() if instruction.startswith(start))
        content = next(answer for phrase, answer in answers.items() if phrase in text)
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": body["model"]}
        return 200, head | {"choices": [choice]}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if self.headers.get("Authorization") == f"Bearer {self.server.token}":
            reply = self.server.service.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
        else:
            reply = 401, {"error": "wrong token"}
        status, answer, headers = (*reply, {})[:3]  # a service may leave out the headers
        content = json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond


# For each workflow: its service, the base URL, and the variables that take the URL and the token.
SERVICES = {
    "issue_tracker": (Tracker, "http://127.0.0.1:8461", "TRACKER_URL", "TRACKER_TOKEN"),
    "review_desk": (ScriptedModel, "http://127.0.0.1:8462/v1", "LLM_URL", "LLM_KEY"),
    "contact_sync": (AddressBook, "http://127.0.0.1:8463", "CONTACTS_URL", "CONTACTS_TOKEN"),
}


def record(name):
    service, base_url, url_variable, token_variable = SERVICES[name]
    (project,) = (REPOSITORY / "dataset" / "suite").glob(f"*/{name}")
    url = urlsplit(base_url)
    with ThreadingHTTPServer((url.hostname, url.port), Handler) as server:
        server.service, server.token = service(), secrets.token_hex(16)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "mcpflow", "record", project]
        command += ["--allow-host", url.netloc, "--env", url_variable, "--secret", token_variable]
        try:
            subprocess.run(command, env=os.environ | {url_variable: base_url, token_variable: server.token}, check=True)
        finally:
            server.shutdown()


if __name__ == "__main__":
    for workflow in sys.argv[1:] or SERVICES:
        record(workflow)
