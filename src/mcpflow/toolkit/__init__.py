"""All that a stage may use. The built-in stages import nothing else of mcpflow, and the linter holds them to it."""

from mcpflow.cases.records import CaseResult
from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Scenario
from mcpflow.differential.values import compare_values
from mcpflow.errors import DatasetError
from mcpflow.execution.records import Outcome
from mcpflow.hookspecs import hookimpl
from mcpflow.oracle.checking import MAX_LISTED, Check, Finding
from mcpflow.oracle.dataset_cases import Batch
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.reference import Reference
from mcpflow.output import last_error_line, one_line
from mcpflow.results.kinds import FailureKind, kind_of_crash
from mcpflow.results.records import StageResult, Status
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.source.extraction import MAX_REPLY_CHARS
from mcpflow.source.splicing import SpliceError
from mcpflow.toolkit.candidate import Candidate, WorkflowCandidate
from mcpflow.toolkit.stage import Stage
from mcpflow.wire.call import Call, show_call, show_value, why_failed
from mcpflow.wire.compatibility import breaking_changes
from mcpflow.wire.server import Connection, ServerStartError
from mcpflow.wire.steps import Step

__all__ = [
    "MAX_LISTED",
    "MAX_REPLY_CHARS",
    "Batch",
    "Call",
    "CallComparison",
    "Candidate",
    "CaseResult",
    "Check",
    "Connection",
    "DatasetError",
    "Expectations",
    "FailureKind",
    "Finding",
    "Outcome",
    "ProjectServer",
    "Reference",
    "Scenario",
    "ServerStartError",
    "SpliceError",
    "Stage",
    "StageResult",
    "Status",
    "Step",
    "WorkflowCandidate",
    "breaking_changes",
    "compare",
    "compare_values",
    "hookimpl",
    "kind_of_crash",
    "last_error_line",
    "one_line",
    "play",
    "show_call",
    "show_value",
    "why_failed",
]
