"""All that a stage or a task may use. The built-in ones import nothing else of mcpflow, as the linter checks."""

from mcpflow.cases.records import CaseResult
from mcpflow.datasets.records import PYPROJECT, RUNNER, SERVER, WORKFLOW, Project, Tool
from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.contract import Clause, Contract, Matcher, general
from mcpflow.differential.decode import read_content
from mcpflow.differential.differences import Difference
from mcpflow.differential.play import observe, play
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.differential.tokens import chunks
from mcpflow.differential.values import compare_values
from mcpflow.errors import DatasetError, NotApplicableError
from mcpflow.execution.records import Outcome
from mcpflow.hookspecs import hookimpl
from mcpflow.oracle.checking import MAX_LISTED, Check, Finding
from mcpflow.oracle.dataset_cases import Batch
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.original import data_files
from mcpflow.oracle.reference import Reference
from mcpflow.oracle.sources import Source, holds
from mcpflow.oracle.workflow import END, MAX_CALLS, Workflow, at_the_end
from mcpflow.output import last_error_line, one_line, shortened
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import decoded, fingerprint, leaves, parts
from mcpflow.results.kinds import FailureKind, kind_of_crash
from mcpflow.results.records import StageResult, Status
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.source.code import Code, Definition, Function, definitions, docstring_of, is_text, parse
from mcpflow.source.extraction import MAX_REPLY_CHARS, extract_code
from mcpflow.source.hiding import ShownFile, shown_file, tool_prompt
from mcpflow.source.imports import imported_file
from mcpflow.source.modules import python_text, read_module
from mcpflow.source.reply import makes_server
from mcpflow.source.scopes import names_of
from mcpflow.source.splicing import SpliceError, original_source, splice, standalone
from mcpflow.source.whole_files import final_answer, python_file
from mcpflow.toolkit.candidate import Candidate, WorkflowCandidate
from mcpflow.toolkit.failures import failure
from mcpflow.toolkit.stage import Stage
from mcpflow.toolkit.task import Problem, Task
from mcpflow.wire.call import Call, show_call, show_value, why_failed
from mcpflow.wire.compatibility import breaking_changes
from mcpflow.wire.server import Connection, ServerStartError
from mcpflow.wire.steps import Step, recorded_steps

__all__ = [
    "END",
    "MAX_CALLS",
    "MAX_LISTED",
    "MAX_REPLY_CHARS",
    "PYPROJECT",
    "RUNNER",
    "SERVER",
    "WORKFLOW",
    "Batch",
    "Bindings",
    "Call",
    "CallComparison",
    "Candidate",
    "CaseResult",
    "Check",
    "Clause",
    "Code",
    "Connection",
    "Contract",
    "DatasetError",
    "Definition",
    "Difference",
    "Expectations",
    "FailureKind",
    "Finding",
    "Function",
    "Matcher",
    "NotApplicableError",
    "Observation",
    "Outcome",
    "Problem",
    "Project",
    "ProjectServer",
    "Reference",
    "Scenario",
    "ServerStartError",
    "ShownFile",
    "Source",
    "SpliceError",
    "Stage",
    "StageResult",
    "Status",
    "Step",
    "Task",
    "Tool",
    "Workflow",
    "WorkflowCandidate",
    "at_the_end",
    "breaking_changes",
    "chunks",
    "compare",
    "compare_values",
    "data_files",
    "decoded",
    "definitions",
    "docstring_of",
    "extract_code",
    "failure",
    "final_answer",
    "fingerprint",
    "general",
    "holds",
    "hookimpl",
    "imported_file",
    "is_text",
    "kind_of_crash",
    "last_error_line",
    "leaves",
    "makes_server",
    "names_of",
    "observe",
    "one_line",
    "original_source",
    "parse",
    "parts",
    "play",
    "python_file",
    "python_text",
    "read_content",
    "read_module",
    "recorded_steps",
    "shortened",
    "show_call",
    "show_value",
    "shown_file",
    "splice",
    "standalone",
    "tool_prompt",
    "why_failed",
]
