"""Classify what an HTTP service said: whether to retry, whether to stop the run, and what the user can do."""

import math
import re
import time
from collections.abc import Collection, Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from attrs import frozen

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError

_OUT_OF_MONEY_CODE = re.compile(r"insufficient_quota|billing_|credit_balance|spend_limit")
_OUT_OF_MONEY_TEXT = re.compile(r"credit balance is too low|budget has been exceeded", re.IGNORECASE)
_SPENT = re.compile(r"(usage|spend(ing)?|billing hard) limit|insufficient (balance|credit|funds)|out of credit", re.I)
_IN_FLIGHT = re.compile(r"in.flight", re.IGNORECASE)
_FLAGGED = re.compile(r"moderation|flagged|content.?(policy|filter)|guardrail|safety.?(check|system|filter)", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|(incorrect|invalid) api key|api key not valid", re.I)
_UNKNOWN_MODEL = re.compile(r"model_not_found|DeploymentNotFound|invalid model|not a valid model", re.IGNORECASE)
_REFUSED = re.compile(
    r"unsupported|(not|n't) (be )?(support|permit|allow|accept)|unrecogni[sz]ed|unknown|unexpected|extra_forbidden"
    r"|deprecated|no longer|may only|only .{0,40}(supported|allowed)|instead",
    re.IGNORECASE,
)
_MAX_TEXT = 100_000


class Unreachable(ProviderError):
    """No connection could be made."""


def timed_out(settings: LLMConfig) -> ProviderError:
    return ProviderError(
        f"{settings.label} gave no reply within {settings.timeout:g} s. Raise llm_config.timeout, "
        "or lower llm_config.concurrency for a server that answers one request at a time.",
        retryable=True,
    )


@frozen
class Failure:
    """An error reply, reduced to the fields that the OpenAI and Anthropic APIs and their imitators share."""

    status: int
    message: str
    codes: str
    """The error's type and codes, joined by spaces."""
    param: str
    retry_after: float | None

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str]) -> "Failure":
        if isinstance(body, list) and body:
            body = body[0]
        error = body.get("error") or body if isinstance(body, dict) else body
        if not isinstance(error, dict):
            error = {"message": error or "no explanation"}
        details = error.get("details")
        codes = (error.get("type"), error.get("code"), details.get("error_code") if isinstance(details, dict) else None)
        if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
            status = int(error["code"])  # gateways pass an upstream failure on inside a 200
        return cls(
            status,
            str(error.get("message") or error.get("detail") or error)[:_MAX_TEXT],
            " ".join(str(code) for code in codes if code),
            str(error.get("param") or ""),
            _retry_delay(details) if (asked := _retry_after(headers)) is None else asked,
        )

    def refused_setting(self, sent: Iterable[str]) -> str | None:
        """The setting that the model does not take at all, as against one whose value is out of range."""
        if self.status not in (400, 422) or not _REFUSED.search(f"{self.codes} {self.message}"):
            return None
        names = list(sent)
        if self.param in names:
            return self.param
        mentioned = names and re.search(rf"\b({'|'.join(map(re.escape, names))})\b", self.message, re.IGNORECASE)
        return mentioned[1].lower() if mentioned else None

    def objects_to(self, fields: Collection[str]) -> bool:
        """Whether it refuses one of these fields of the request, or the value of one."""
        named = self.status in (400, 422) and self.param.partition(".")[0] in fields
        return named or self.refused_setting(fields) is not None

    def wants_no_reasoning(self) -> bool:
        """Whether it says that this API has tools only for a model that does not reason."""
        said = f"{self.param} {self.message}".lower()
        return self.status == 400 and "reasoning_effort" in said and "tools" in said

    def as_error(self, settings: LLMConfig, endpoint: str, key_advice: str) -> ProviderError:
        def explain(what: str, advice: str = "") -> str:
            # What the service said comes last, so that shortening the message never loses the advice.
            return " ".join(f"{settings.label}: {what} (HTTP {self.status}). {advice} It said: {self.message}".split())

        said = f"{self.codes} {self.message}"
        if self.status in (402, 403) and (self.retry_after is not None or _IN_FLIGHT.search(said)):
            message = explain("the service takes no more for now", "Lower llm_config.concurrency, or wait.")
            return ProviderError(message, retryable=True, rate_limited=True, retry_after=self.retry_after)
        if self.status in (200, 400, 403, 451) and _FLAGGED.search(said):  # of this prompt, so the next may pass
            return ProviderError(explain("the service's content filter refused the prompt"))
        spent = _OUT_OF_MONEY_TEXT.search(self.message) or (self.status in (200, 400, 403) and _SPENT.search(said))
        if self.status == 402 or spent or _OUT_OF_MONEY_CODE.search(self.codes):
            advice = "Add credit or raise the limit, then run the same command to go on."
            return ProviderError(explain("the account's quota is spent", advice), fatal=True)
        if self.status == 401 or (self.status in (200, 400) and _BAD_KEY.search(said)):
            return ProviderError(explain(f"{endpoint} wants a valid API key", key_advice), fatal=True)
        if self.status == 403:
            return ProviderError(explain(f"{endpoint} denied access", key_advice), fatal=True)
        if 300 <= self.status < 400:
            advice = "A key follows no redirect: give the final address as the base URL."
            return ProviderError(explain(f"{endpoint} points to another address", advice), fatal=True)
        if self.status in (404, 405) or (self.status in (200, 400) and _UNKNOWN_MODEL.search(said)):
            advice = "Check the model's name and the base URL, which for an OpenAI-compatible server ends in /v1."
            return ProviderError(explain(f"{endpoint} has no such model or path", advice), fatal=True)
        if self.status in (429, 529) or "rate_limit" in self.codes or "overloaded" in self.codes:
            message = explain("the service is rate limited or overloaded", "Lower llm_config.concurrency, or wait.")
            return ProviderError(message, retryable=True, rate_limited=True, retry_after=self.retry_after)
        if self.status in (200, 408, 409) or (self.status >= 500 and self.status != 501):
            return ProviderError(explain(f"{endpoint} failed"), retryable=True, retry_after=self.retry_after)
        return ProviderError(explain("the request was refused"))


def _retry_delay(details: Any) -> float | None:
    """Google gives the wait in the body, as in `"retryDelay": "7s"`."""
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and (delay := re.fullmatch(r"(\d{1,9}(\.\d+)?)s", str(detail.get("retryDelay")))):
            return float(delay[1])
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(mktime_tz(date) - time.time(), 0.0) if date else None
    except (ValueError, OverflowError):
        return None
