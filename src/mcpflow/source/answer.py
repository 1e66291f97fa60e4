"""Find what a reply offers as final: without its thinking, and inside its answer tags if it has any.

A server that does not parse a reasoning model's output passes on the markers of its chat template, as in
`<think>a draft</think><answer>the code</answer>`. The same markers are plain text in a string, in a comment, in a
sentence about them, and anywhere in a fenced block that parses.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from attrs import frozen

from mcpflow.source.blocks import fenced_spans

_TAGS = ("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "reflection", "analysis", "seed:think")
_THOUGHTS = (
    *((f"(?i:<{tag}>)", f"(?i:</{tag}>)") for tag in _TAGS),
    (r"(?<![\w\])])\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"\AThinking\.\.\.$", r"^\.\.\.done thinking\."),
    (  # the channels of gpt-oss, with their special tokens and stripped of them
        r"<\|channel\|>(?:analysis|commentary)|\Aanalysis(?=[A-Z])|assistant(?:analysis|commentary)",
        r"(?:<\|channel\|>|\A)final[^\n]{0,60}?<\|message\|>|assistantfinal",
    ),
)
"""What opens a thought, and what closes it."""
_ANSWER_TAG = "(?:answer|final_answer|final|solution|response|output)"
_KINDS = {
    "answer": rf"(?i:<{_ANSWER_TAG}>)|(?<![\w\])])\[ANSWER\]|<\|(?:begin_of_(?:solution|box)|START_RESPONSE)\|>",
    "answered": rf"(?i:</{_ANSWER_TAG}>)|\[/ANSWER\]|<\|(?:end_of_(?:solution|box)|END_RESPONSE)\|>",
    "wrapper": r"(?i:</?(?:code|pre|python)(?: class=[^<>\n]{1,60})?>)|(?<![\w\])])\[(?:PYTHON|CODE)\]"
    r"|\[/(?:PYTHON|CODE)\]",
    "token": r"<\|(?:im_)?start\|>(?:assistant)?|<[|｜][\w▁]{1,30}[|｜]>|</s>|<end_of_turn>|<turn\|>|<eos>",
}
_PATTERNS = {
    **{f"opens_{number}": opening for number, (opening, _) in enumerate(_THOUGHTS)},
    **{f"closes_{number}": closing for number, (_, closing) in enumerate(_THOUGHTS)},
    **_KINDS,
}
_MARKER = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()), re.MULTILINE)
_QUOTED = r"""(?<![\w\\])[rRbBfF]{0,2}(?:"(?!"")(?:[^"\\\n]|\\.)*+"|'(?!'')(?:[^'\\\n]|\\.)*+')|(?<!`)`[^`\n]++`(?!`)"""
_TOKEN = re.compile(rf"{_MARKER.pattern}|(?P<triple>\"\"\"|\'\'\')|(?P<quoted>{_QUOTED})", re.MULTILINE)
_CODE = re.compile(r"```|\bdef[ \t]++\w++[ \t]*+[(\[]")
_SENTENCE_GOES_ON = re.compile(r"[,;)]|\.(?:\s|$)| ++(?!(?:def|async|import|from|class)\b)[a-z]++\b(?! *+[=(:])")
_NEAR = 200


@frozen
class _Marker:
    kind: str
    thought: str
    """Which of the kinds of thought it opens or closes."""
    start: int
    end: int


def without_thinking(reply: str) -> str:
    """The reply as it would be from a server that parses its model's output."""
    return "".join(text for text, _ in _visible(reply.strip())).strip()


def final_parts(reply: str) -> list[str]:
    """The stretches of the final answer, split where a tag began or ended."""
    parts: list[tuple[str, bool]] = []
    is_answer = False
    for text, kind in _visible(reply):
        if kind:
            is_answer = kind == "answer" or (is_answer and kind != "answered")
        elif text.strip():
            parts.append((text, is_answer))
    tagged = [text for text, is_answer in parts if is_answer]
    return tagged if any(re.search(r"\bdef\b", text) for text in tagged) else [text for text, _ in parts]


def _visible(reply: str) -> list[tuple[str, str]]:
    """What is no thinking, in order: text, and tags with their kind."""
    markers = list(_markers(reply))
    last_closing = {marker.thought: marker.start for marker in markers if marker.kind == "closes"}
    last_code = max((found.start() for found in _CODE.finditer(reply)), default=-1)
    kept: list[tuple[str, str]] = []
    closed: set[str] = set()
    position, thinking = 0, ""
    for marker in markers:
        if thinking:
            # Only an answer tag ends a thought that is never closed.
            ends = marker.kind == "answer" and last_closing.get(thinking, -1) < marker.start
            if not ends and (marker.kind, marker.thought) != ("closes", thinking):
                continue
            thinking = ""
        elif marker.kind == "closes" and (marker.thought not in closed or last_code > marker.start):
            kept = []  # some chat templates supply the opening themselves
        else:
            kept.append((reply[position : marker.start], ""))
        position = marker.end
        if marker.kind == "opens":
            thinking = marker.thought
        elif marker.kind == "closes":
            closed.add(marker.thought)
        elif marker.kind != "token":
            kept.append((reply[marker.start : marker.end], marker.kind))
    return kept if thinking else [*kept, (reply[position:], "")]


def _markers(reply: str) -> Iterator[_Marker]:
    if not _MARKER.search(reply):
        return
    spans = fenced_spans(reply)
    position = 0
    while token := _TOKEN.search(reply, position):
        position = token.end()
        if end := _end_of_span(spans, token.start()):
            position = end
        elif token["triple"]:
            end = reply.find(token[0], position)
            position = end + 3 if end >= 0 and _is_string(reply[position:end]) else position
        elif token["quoted"]:
            position = position if _is_string(token[0]) else token.start() + 1
        elif not _is_mentioned(reply, token):
            kind, _, thought = str(token.lastgroup).partition("_")
            yield _Marker(kind, thought, token.start(), token.end())


def _end_of_span(spans: Sequence[tuple[int, int]], offset: int) -> int:
    index = bisect_right(spans, offset, key=lambda span: span[0])
    return spans[index - 1][1] if index and offset < spans[index - 1][1] else 0


def _is_string(text: str) -> bool:
    """A stray quotation mark in the thinking must not pair up with one in the answer's code."""
    marker = _MARKER.search(text)
    return not marker or not _CODE.search(text, marker.end())


def _is_mentioned(reply: str, marker: re.Match[str]) -> bool:
    before = reply[max(marker.start() - _NEAR, 0) : marker.start()].rpartition("\n")[2]
    after = reply[marker.end() : marker.end() + _NEAR].partition("\n")[0]
    if _CODE.search(after) or not before.strip():
        return False
    if re.search(r"(?:^\s*|\s)# ", before) and (before.endswith(" ") or after.strip()):
        return True
    return before.endswith((" ", "(")) and _SENTENCE_GOES_ON.match(after) is not None
