"""An audit as console text and as JSON."""

from collections.abc import Iterator
from typing import Any

from attrs import asdict

from mcpflow.oracle.audit import Audit, ToolAudit
from mcpflow.reports.terminal import aligned, printable


def audit_to_json(audit: Audit) -> dict[str, Any]:
    workflows = [
        asdict(workflow) | {"tools": [asdict(tool) | _shares(tool) for tool in workflow.tools]}
        for workflow in audit.workflows
    ]
    return {
        "schema_version": 1,
        "total_tools": len(audit.tools),
        "originals_passing": sum(tool.original_passes for tool in audit.tools),
        "tools_reached": sum(tool.workflow_calls > 0 for tool in audit.tools),
        **_shares(audit),
        "workflows": workflows,
        "errors": list(audit.errors),
    }


def _shares(audited: Audit | ToolAudit) -> dict[str, float | None]:
    return {"branch_coverage": audited.branch_coverage, "mutants_caught": audited.mutants_caught}


def render_audit(audit: Audit) -> str:
    lines = []
    for workflow in audit.workflows:
        lines.append(f"=== Audit: {workflow.dataset} / {workflow.workflow_id} ===")
        for tool in workflow.tools:
            lines += ["", *_tool_lines(tool)]
        for name, reason in workflow.unsupported.items():
            lines += ["", f"{name}: cannot be regenerated, and is never scored: {reason}"]
        lines.append("")
    lines += (f"Not audited: {error}\n" for error in audit.errors)
    if tools := audit.tools:
        branches, mutants = sum(tool.branches for tool in tools), sum(tool.mutants for tool in tools)
        lines += [
            "=== Summary ===",
            f"Originals that pass: {sum(tool.original_passes for tool in tools)} of {len(tools)}",
            f"Tools that the workflow reaches: {sum(tool.workflow_calls > 0 for tool in tools)} of {len(tools)}",
            f"Branches covered: {_share(audit.branch_coverage, branches)}",
            f"Mutants caught: {_share(audit.mutants_caught, mutants)}",
        ]
    return printable("\n".join(lines).rstrip())


def render_check(audit: Audit) -> str:
    """One row for each tool."""
    rows = [["workflow", "tool", "can be judged", "original passes", "workflow reaches it", "evidence"]]
    for workflow in audit.workflows:
        for tool in workflow.tools:
            weak = "; ".join(filter(None, [*tool.weak_evidence, tool.limit]))
            evidence = (f"weak: {weak}" if weak else f"{tool.inputs} calls") if tool.original_passes else tool.problem
            answers = (tool.original_passes, tool.original_passes, tool.workflow_calls)
            rows.append([workflow.workflow_id, tool.name, *("yes" if one else "no" for one in answers), evidence])
        rows += ([workflow.workflow_id, name, "no", "", "", reason] for name, reason in workflow.unsupported.items())
    return "\n".join([*aligned(rows), *(printable(f"Not checked: {error}") for error in audit.errors)])


def _tool_lines(tool: ToolAudit) -> Iterator[str]:
    yield f"{tool.name} ({tool.path})"
    yield f"  Original: {'passes' if tool.original_passes else f'DOES NOT PASS. {tool.problem}'}"
    yield f"  Calls in the workflow: {tool.workflow_calls or 'none'}"
    if tool.original_passes:
        yield f"  Judged on: {tool.inputs} calls, {tool.cases} cases" + (f" ({tool.limit})" if tool.limit else "")
        yield f"  Branches covered: {_share(tool.branch_coverage, tool.branches)}"
        yield f"  Mutants caught: {_share(tool.mutants_caught, tool.mutants)}"
        for survivor in tool.survivors:
            later = "  (a run catches it with an input chosen for it)" if survivor.caught_later else ""
            yield f"    survived, line {survivor.line}: {survivor.original}  ->  {survivor.mutant}{later}"
        yield f"  Varies: {', '.join(tool.varies) or 'nothing'}"
        yield f"  Unspecified: {', '.join(tool.unspecified) or 'nothing found'}"
        yield "  Contract: everything is compared exactly" + (", except" if tool.contract else "")
        yield from (f"    {line}" for line in tool.contract)
        yield from (f"  Weak evidence: {reason}" for reason in tool.weak_evidence)
    yield from (f"  Advice: {advice}" for advice in tool.advice)


def _share(share: float | None, total: int) -> str:
    return "not measured" if share is None else f"{round(share * total)} of {total} ({share:.1%})"
