"""Have a model decide whether an output meets a criterion."""

import re
from typing import Any

from mcpflow.cases.prompts import Prompts
from mcpflow.cases.replies import TRIES, Model, UnusableReplyError, json_values
from mcpflow.cases.values import clip
from mcpflow.errors import ProviderError
from mcpflow.providers.protocol import Message, Reply
from mcpflow.redaction import Redactor
from mcpflow.results.records import StageResult, Status
from mcpflow.source.answer import without_thinking
from mcpflow.wire.call import as_json, as_text

MAX_EVIDENCE_CHARS = 20_000

_WORDS = {
    **dict.fromkeys(("pass", "passed", "true", "yes"), Status.PASSED),
    **dict.fromkeys(("fail", "failed", "false", "no"), Status.FAILED),
}
_KEYS = ("verdict", "passed", "pass", "result")
_STATED = re.compile(rf"""[{{,]\s*["']?(?:{"|".join(_KEYS)})["']?\s*:\s*["']?({"|".join(_WORDS)})\b""")
_FORM = 'Reply with one JSON object and nothing else: {"reason": "<one sentence>", "verdict": "<pass or fail>"}'


class ModelJudge:
    """The instructions are the system message. The evidence is a message of its own, as JSON that it cannot leave."""

    def __init__(self, model: Model, prompts: Prompts, redactor: Redactor) -> None:
        self._model = model
        self._prompts = prompts
        self._redactor = redactor

    async def __call__(self, criterion: str, evidence: dict[str, Any]) -> StageResult:
        shown = {
            key: clip(value, MAX_EVIDENCE_CHARS) if isinstance(value, str) else value
            for key, value in self._redactor.value(evidence).items()
        }
        instructions = self._prompts.render("cases_judge", criterion=criterion)
        try:
            return await self._model.insist([Message("system", instructions), Message("user", as_json(shown))], _read)
        except UnusableReplyError:
            return StageResult(Status.ERROR, f"the judge gave no verdict in {TRIES} tries. Use a stronger model")
        except ProviderError as problem:
            return StageResult(Status.ERROR, f"the judge could not be asked: {problem}")


def _read(reply: Reply) -> StageResult:
    verdicts = [
        StageResult(_WORDS[word], as_text(value.get("reason") or "the judge gave no reason"))
        for value in json_values(reply)
        if isinstance(value, dict)
        for key in _KEYS
        if (word := as_text(value.get(key)).strip().lower()) in _WORDS
    ]
    # Two that disagree: one may be quoted from the output under judgement, and there is no telling which. They are
    # looked for in the text, because repair keeps only the last of two objects with the same keys.
    stated = {_WORDS[word] for word in _STATED.findall(without_thinking(reply.text).lower())}
    if reply.truncated or not verdicts or len(stated | {verdict.status for verdict in verdicts}) != 1:
        raise UnusableReplyError(f"That is not one clear verdict. {_FORM}")
    return verdicts[-1]
