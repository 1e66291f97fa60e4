"""Small HTML tables for a notebook, which take its own style."""

import html
from collections.abc import Iterable, Mapping

MARKS: Mapping[str, str] = {"passed": "✓", "failed": "✗", "error": "!", "skipped": "–"}


def tool_html(name: str, status: str, error: str, stages: Iterable[tuple[str, str, str]], code: str) -> str:
    """One tool's verdict, the name, status and message of each stage, and its code."""
    parts = [f"<p><b>{escaped(name)}</b>: {verdict(status)} {escaped(error)}</p>"]
    if rows := [[stage, verdict(result), message] for stage, result, message in stages]:
        parts.append(table(["stage", "verdict", "message"], rows))
    if code:
        parts.append(f"<details><summary>code</summary><pre>{escaped(code)}</pre></details>")
    return frame(parts)


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escaped(cell)}</{tag}>' for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def frame(parts: Iterable[str]) -> str:
    # Without these classes, a notebook typesets whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def escaped(value: object) -> str:
    return html.escape(str(value).encode("utf-8", "backslashreplace").decode())


def verdict(status: str) -> str:
    return f"{MARKS[status]}\u00a0{status}"
