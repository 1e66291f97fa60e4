"""What the HTML report shows of a result on a click. It travels as JSON, so that the page itself stays small."""

from collections.abc import Mapping, Sequence
from functools import cache

from mcpflow.reports.evidence import diff, evidence
from mcpflow.reports.terminal import printable
from mcpflow.results.metrics import problems
from mcpflow.results.records import StageResult, ToolResult, WorkflowResult
from mcpflow.results.rows import remarks

Text = list[int]
"""The numbers of a text's paragraphs. Prompts share most of theirs, so each is stored once."""


class Details:
    """Collects the results. `templates/evaluation.js` reads the document."""

    def __init__(self) -> None:
        self._paragraphs: dict[str, int] = {}
        self._results: list[dict[str, object]] = []
        self._text = cache(self._split)

    def add_tool(self, tool: ToolResult, where: str) -> int:
        """The number by which the page opens the result."""
        texts = {"Reply": tool.reply, "Prompt": tool.prompt or "(not known: this run did not ask for the reply)"}
        if not (changes := diff(tool.original, tool.code)):
            texts = {"Code": tool.code, "Original": tool.original, **texts}
        notes = remarks(tool)
        for number, attempt in enumerate(tool.earlier_attempts, 1):
            reasons = "; ".join(f"{name}: {result.message}" for name, result in problems(attempt.stages).items())
            notes.append(f"Attempt {number} was replaced. {reasons}")
            texts[f"Reply of attempt {number}"] = attempt.reply
        return self._add(tool, tool.name, where, notes=notes, changes=changes, texts=texts)

    def add_workflow(self, workflow: WorkflowResult, where: str, tools: Sequence[int]) -> int:
        return self._add(workflow, workflow.workflow_name, where, texts=workflow.modules, tools=tools)

    def document(self) -> dict[str, object]:
        return {"paragraphs": list(self._paragraphs), "results": self._results}

    def _add(
        self,
        result: ToolResult | WorkflowResult,
        name: str,
        where: str,
        *,
        texts: Mapping[str, str],
        notes: Sequence[str] = (),
        changes: str = "",
        tools: Sequence[int] = (),
    ) -> int:
        self._results.append(
            {
                "name": printable(name),
                "where": self._text(where),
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
        return {
            "name": printable(name),
            "status": result.status,
            "message": printable(result.message),
            "evidence": self._labelled(evidence(result)),
            "output": self._labelled({"stderr": result.stderr, "stdout": result.stdout}),
        }

    def _labelled(self, texts: Mapping[str, str]) -> list[tuple[str, Text]]:
        return [(printable(label), self._text(text)) for label, text in texts.items() if text]

    def _split(self, text: str) -> Text:
        paragraphs = printable(text.replace("\r\n", "\n")).split("\n\n") if text else []
        return [self._paragraphs.setdefault(paragraph, len(self._paragraphs)) for paragraph in paragraphs]
