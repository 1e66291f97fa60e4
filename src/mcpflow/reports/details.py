"""What the HTML report shows of a result on a click. It travels as JSON, so that the page itself stays small."""

from collections.abc import Mapping, Sequence
from functools import cache

from attrs import frozen

from mcpflow.reports.evidence import calls, diff, evidence, own_stderr, side_by_side
from mcpflow.reports.terminal import printable
from mcpflow.results.metrics import problems
from mcpflow.results.records import StageResult, ToolResult, WorkflowResult
from mcpflow.results.rows import remarks

Text = list[int]
"""The numbers of a text's paragraphs. Prompts share most of theirs, so each is stored once."""


@frozen
class Place:
    """One sample of a workflow in one run."""

    run: int
    address: str
    """Names it in the page's address, so that a link outlasts a report that is written again."""
    words: str


class Details:
    """Collects the results. `templates/details.js` reads the document."""

    def __init__(self) -> None:
        self._paragraphs: dict[str, int] = {}
        self._results: list[dict[str, object]] = []
        self._text = cache(self._split)

    def add_tool(self, tool: ToolResult, place: Place) -> int:
        """The number by which the page opens the result."""
        texts = {"Reply": tool.reply, "Reasoning": tool.reasoning}
        texts["Prompt"] = tool.prompt or "(not known: this run did not ask for the reply)"
        if not (changes := diff(tool.original, tool.code)):
            texts = {"Code": tool.code, "Original": tool.original, **texts}
        notes = remarks(tool)
        for number, attempt in enumerate(tool.earlier_attempts, 1):
            reasons = "; ".join(f"{name}: {result.message}" for name, result in problems(attempt.stages).items())
            notes.append(f"Attempt {number} was replaced. {reasons}")
            texts[f"Reply of attempt {number}"] = attempt.reply
        facts = {"id": printable(f"{place.address}/{tool.name}"), "kind": tool.kind, "error": printable(tool.error)}
        return self._add(tool, tool.name, place, facts, notes=notes, changes=changes, texts=texts)

    def add_workflow(self, workflow: WorkflowResult, place: Place, tools: Sequence[int]) -> int:
        facts = {"id": printable(place.address)}
        return self._add(workflow, workflow.workflow_name, place, facts, texts=workflow.modules, tools=tools)

    def document(self) -> dict[str, object]:
        return {"paragraphs": list(self._paragraphs), "results": self._results}

    def _add(
        self,
        result: ToolResult | WorkflowResult,
        name: str,
        place: Place,
        facts: Mapping[str, object],
        *,
        texts: Mapping[str, str],
        notes: Sequence[str] = (),
        changes: str = "",
        tools: Sequence[int] = (),
    ) -> int:
        self._results.append(
            {
                "name": printable(name),
                **facts,
                "run": place.run,
                "where": self._text(place.words),
                "status": result.status,
                "notes": [printable(note) for note in notes],
                "stages": [self._stage(*stage) for stage in result.stages.items()],
                "diff": self._text(changes),
                "texts": self._labelled(texts),
                "tools": tools,
            }
        )
        return len(self._results) - 1

    def _stage(self, name: str, result: StageResult) -> dict[str, object]:
        entry: dict[str, object] = {
            "name": printable(name),
            "status": result.status,
            "message": printable(result.message),
        }
        if not (result.details or result.stderr or result.stdout):
            return entry
        details, steps = result.details, calls(result)
        shown = {key: (text, list[int]()) for key, text in evidence(result).items()}
        if "expected" in shown and "actual" in shown:
            shown["expected"], shown["actual"] = side_by_side(details["expected"], details["actual"])
        rest, _ = shown.pop("details", ("", None))
        stderr, others = own_stderr(result)
        return entry | {
            "calls": [printable(step) for step in steps],
            "where": printable(str(details.get("where") or "")),
            "evidence": [(label, self._text(text), marked) for label, (text, marked) in shown.items()],
            "output": self._labelled({"stderr": stderr, "stdout": result.stdout}),
            "folded": self._labelled({"Tracebacks of other calls": others, "All details": rest}),
        }

    def _labelled(self, texts: Mapping[str, str]) -> list[tuple[str, Text]]:
        return [(printable(label), self._text(text)) for label, text in texts.items() if text]

    def _split(self, text: str) -> Text:
        paragraphs = printable(text.replace("\r\n", "\n")).split("\n\n") if text else []
        return [self._paragraphs.setdefault(paragraph, len(self._paragraphs)) for paragraph in paragraphs]
