"""What is demanded of a tool's requests, and what of them its prompt does not give."""

import re
from collections.abc import Iterator
from typing import Any

from mcpflow.differential.contract import Clause, Matcher
from mcpflow.differential.requests import unescaped
from mcpflow.differential.scenario import Observation
from mcpflow.differential.tokens import tokens
from mcpflow.differential.wording import LAYOUT
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.original import Original
from mcpflow.oracle.told import Told
from mcpflow.portable.values import embedded, leaves, name_of, parts
from mcpflow.wire.requests import Sent
from mcpflow.wire.steps import Step

_KEY = re.compile(r"""(["'])[\w -]+\1\s*:|\b(true|false|null|True|False|None)\b""")
_RESHAPES_A_URL = re.compile(r"[/?#%&+\\;]|^\s|\s$|^\.+$|[^\S ]")


def request_clauses(original: Original, seen: Observation) -> Iterator[Clause]:
    for route, writes in seen.writes.items():
        edits = [one["request"].split()[-1] for one in writes if not one["request"].startswith("POST")]
        if len(writes) > 1 and len(set(edits)) == len(edits):
            yield Clause(f"{route}:", Matcher.ANY_ORDER, "format", "none of these writes undoes another")
    if len(seen.writes) > 1 and original.spec.mentions(Topic.SEQUENCE):
        yield Clause("writes", Matcher.IN_SEQUENCE, "docstring", "it says what comes first")
    known = [original.prompt_text, *original.variables, *(str(leaf) for _, leaf in leaves(seen.arguments))]
    for number, sent in enumerate((one for one in seen.requests if one.is_answered_prompt), 1):
        facts = tuple(dict.fromkeys(_facts(original, sent.content["text"], seen.arguments)))
        yield Clause(
            f"prompt {number}", Matcher.PROMPTED, "hidden literal", "its words are the tool's own", options=facts
        )
        if not any(str(sent.content["model"]) in text for text in known):
            yield Clause(f"prompt {number}.model", Matcher.IGNORED, "hidden literal", "the prompt does not give it")


def _facts(original: Original, prompt: str, arguments: dict[str, Any]) -> Iterator[str]:
    """All of a prompt that the hidden code did not write: arguments, data, and the constants that the solver saw."""
    prompt = unescaped(prompt)
    own = sorted(({part.strip() for part in original.own_words}), key=len, reverse=True)
    given = [str(leaf) for _, leaf in leaves(arguments) if isinstance(leaf, str) and len(leaf) > 2 and leaf in prompt]
    # An argument may be a word that the code writes too, so each phrase is taken out only outside the arguments.
    pattern = "|".join([*(f"({re.escape(text)})" for text in sorted(given, key=len, reverse=True)), "(?!)"])
    rest = prompt
    for phrase in (unescaped(one) for one in own if tokens(one)):
        bounded = r"(?<![^\W_])" * phrase[0].isalnum() + re.escape(phrase) + r"(?![^\W_])" * phrase[-1].isalnum()
        rest = re.sub(
            f"(?a:{bounded})|{pattern}"
            if len(phrase) > max(map(len, given), default=0)
            else f"{pattern}|(?a:{bounded})",
            lambda found: found[0] if found.lastindex else "\n",
            rest,
        )
    lines = re.split(r"[\n{}\[\]]", _KEY.sub("\n", LAYOUT.sub("", rest)))
    return (line.strip(" \"',:-") for line in lines if tokens(line))


def hidden_in_requests(seen: Observation, told: Told) -> Iterator[tuple[str, str]]:
    """The kind and the name of each route, parameter and field of an answer that only the hidden body knows."""
    for sent in seen.requests:
        fixed = [part for part in re.split(r"[/*]", sent.route) if part]
        if sent.kind != "prompt" and not all(map(told.mentions, fixed)):
            yield "route", sent.route
        for trail, leaf in leaves(sent.content) if sent.kind == "read" else ():
            if told.is_secret_key(name_of(trail)):
                yield "parameter", name_of(trail)
            if isinstance(leaf, str) and told.is_secret_label(leaf):
                yield "parameter", leaf
        keys = {key for _, part in parts(said(sent)) if isinstance(part, dict) for key in part}
        yield from (("field", key) for key in sorted(keys) if told.is_secret_key(key))


def said(sent: Sent) -> Any:
    """The answer, or the JSON in it where a model has put words around that."""
    found = re.search(r"[{\[].*[}\]]", sent.answer, re.DOTALL) if isinstance(sent.answer, str) else None
    return (found and embedded(found[0])) or sent.answer


def reshapes_a_url(step: Step, seen: Observation) -> bool:
    """Whether a made-up input is no longer one value in the original's URL. Escaping it is then as right as not."""
    if step.origin != "generated" or not (requests := [one for one in seen.requests if one.kind != "prompt"]):
        return False
    carried = [leaf for one in seen.requests for _, leaf in leaves(one.content) if isinstance(leaf, str)]
    texts = [leaf for _, leaf in leaves(step.arguments) if isinstance(leaf, str)]
    lost = [text for text in texts if _RESHAPES_A_URL.search(text) and not any(text.strip() in one for one in carried)]
    stray = any(not one.known for one in requests) or any(one.url.count("//") > 1 for one in requests)
    return bool(lost) or (
        any(not text.strip() for text in texts) and (stray or not any(not one.strip() for one in carried))
    )
