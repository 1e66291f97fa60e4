"""Tell whether an untouched project really worked, and advise its author where it did not.

Many runners swallow errors and exit 0, and many tools turn an exception into an ordinary result. A baseline
recorded from such a run would hold every candidate to the original's failure. Words are read here only to find
the dataset's own trouble: no verdict on a candidate comes from them.
"""

import re
import shlex
from collections.abc import Sequence

from mcpflow.credentials import is_secret_name
from mcpflow.datasets.records import RECORDING, RUNNER, Project
from mcpflow.differential.refusals import USUAL_ERROR_FORMS
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.traffic import TOO_LARGE
from mcpflow.output import last_error_line, one_line
from mcpflow.recordings.forwarding import Host, allow_flags, show_host
from mcpflow.source.modules import python_text
from mcpflow.wire.call import Call

_MISSING_MODULE = re.compile(r"No module named \\?['\"](\w+)")
_NO_NETWORK = re.compile(
    r"Network is unreachable|failure in name resolution|Name or service not known|nodename nor servname"
    r"|getaddrinfo failed|APIConnectionError|\bConnection error\.|api_key client option"
)
_VARIABLE_READ = re.compile(r"""(?:getenv\(|environ\.get\(|environ\[)\s*['"](\w+)['"]""")
_SDK_IMPORT = re.compile(r"^\s*(?:import|from) (openai|anthropic)\b", re.MULTILINE)
_INSTALLED_FRAME = re.compile(r'File "[^"]*/site-packages/(\w+)[^"]*", line \d+, in (\S+)')
_FAILED_IMPORT = re.compile(r"(?:No module named|cannot import name '\w+' from) '(\w+)")


def why_unusable(outcome: Outcome, runtime: Runtime) -> str:
    """Why this run of the original cannot serve as a baseline, or ""."""
    if outcome.exit_status is None:
        waiting = next((f" in {call.tool}" for call in outcome.calls if call.result is None), "")
        return f"was stopped{waiting}: {outcome.stopped}"
    if outcome.exit_status != 0:
        failure = next((call for call in reversed(outcome.calls) if call.is_error), None)
        cause = f" after {failure.tool} failed ({failure.lost or one_line(failure.text)})" if failure else ""
        return f"exited with status {outcome.exit_status}{cause}"
    if not outcome.calls:
        return "called no tool over stdio or through an in-memory client"
    sources = _python_text(runtime.project)
    withheld = _withheld_variables(sources, runtime)
    for call in outcome.calls:
        if call.result is None:
            return f"got no answer from {call.tool}: {call.lost}"
        missing = _MISSING_MODULE.search(call.text)
        if (
            (missing and re.search(rf"^\s*(?:import|from) {missing[1]}\b", sources, re.MULTILINE))
            or (_NO_NETWORK.search(call.text) and not _NO_NETWORK.search(str(call.arguments) + sources))
            or (_names_a_withheld_key(call, withheld) and (call.is_error or USUAL_ERROR_FORMS.match(call.data)))
        ):
            return f"exited with status 0, but {call.tool} did not work ({one_line(call.text)})"
    if all(call.is_error for call in outcome.calls):
        first = outcome.calls[0]
        return f"exited with status 0, but every call failed ({first.tool}: {one_line(first.text)})"
    return ""


def why_not_offline(runtime: Runtime, tried: Sequence[Host], outcome: Outcome) -> str:
    """The message for a workflow that needs more of the network than it has, or "". It may have hidden the failure."""
    root = runtime.project.root
    if not runtime.recording:
        variables = _withheld_variables(_python_text(runtime.project), runtime)
        command = " ".join(["mcpflow record", shlex.quote(str(root)), allow_flags(tried), *_variable_flags(variables)])
        message = f"{root / RUNNER} needs the network: it tried to reach {', '.join(map(show_host, tried))}."
        return (
            runtime.redactor.text(f"{message} Record its requests once, and it is judged offline: {command}")
            if tried
            else ""
        )
    unknown = [f"{one.method} {one.url}" for call in outcome.calls for one in call.requests if not one.known]
    if missing := [*unknown, *map(show_host, tried)]:
        return (
            f"{root / RECORDING}: has nothing like {missing[0]}, which the workflow asks for. Run `mcpflow "
            f"record` again."
        )
    return ""


def _variable_flags(variables: Sequence[str]) -> list[str]:
    return [f"--{'secret' if is_secret_name(name) else 'env'} {name}" for name in variables]


def explain(runtime: Runtime, file: str, reason: str, output: str) -> str:
    """The message for a project that fails before any tool is replaced."""
    advice = " ".join([*_advice(runtime, f"{reason}\n{output}"), *runtime.project.notes])
    message = f"{runtime.project.root / file}, with its original tools, {reason}. {advice}"
    if last := last_error_line(output):
        message += f"\n  Its last error: {last}"
    return runtime.redactor.text(message)


def _advice(runtime: Runtime, text: str) -> list[str]:
    config = runtime.config
    if TOO_LARGE in text:
        return ["Give the workflow less data, or have the tool write a file."]
    if packages := _clashing_packages(runtime, text):
        return [
            f"An import fails in its installed packages, whose versions do not fit together or with the project: "
            f"{', '.join(packages)}. Pin versions that work in pyproject.toml, add the uv.lock that the project was "
            'written with, or install it as of that day, with exclude-newer = "YYYY-MM-DD" under [tool.uv].'
        ]
    if missing := _MISSING_MODULE.search(text):
        if config.e2e_config.runner == "python":
            return [f"Install the package that provides {missing[1]!r}, or set e2e_config.runner to uv."]
        return [f"Add the package that provides {missing[1]!r} to the dependencies in pyproject.toml."]
    advice = ["Make `python run_workflow.py` work in the project's folder."]
    if "longer than" in text or "no answer within" in text:
        advice.append("If it is only slow, raise e2e_config.execution_timeout.")
    if "MemoryError" in text:
        advice.append("If it needs more memory, raise sandbox.memory_mb.")
    variables = _withheld_variables(_python_text(runtime.project), runtime)
    if runtime.outside:
        unset = f"It reads variables that it was not given: {' '.join(_variable_flags(variables))}."
        return [
            *advice,
            *[unset] * bool(variables),
            *["If it has changed, run `mcpflow record` again."] * bool(runtime.recording),
        ]
    if not config.sandbox.network:
        flags = " ".join(["--allow-host HOST", *_variable_flags(variables)])
        advice.append(f"If it uses an outside service, record that once: mcpflow record DATASET {flags}.")
    if variables:
        advice.append(f"Other variables that it needs go in sandbox.env (it reads {', '.join(variables)}).")
    return advice


def _clashing_packages(runtime: Runtime, text: str) -> list[str]:
    """The installed packages, with their versions, that take part in a failed import."""
    modules: list[str] = []
    for traceback in text.split("Traceback (most recent call last):")[1:]:
        frames = _INSTALLED_FRAME.findall(traceback)
        asked_for = _FAILED_IMPORT.findall(traceback)
        start = next((place for place, (_, function) in enumerate(frames) if function == "<module>"), len(frames))
        modules += [module for module, _ in frames[start:]] + asked_for
    names = dict.fromkeys(module.strip("_").lower().replace("_", "-") for module in modules)
    return [
        f"{package} {version}"
        for name in names
        for package, version in runtime.versions.items()
        if package in (name, f"python-{name}", f"py{name}")
    ]


def _names_a_withheld_key(call: Call, withheld: list[str]) -> bool:
    return any(name in call.text for name in withheld if is_secret_name(name))


def _withheld_variables(sources: str, runtime: Runtime) -> list[str]:
    by_sdks = [f"{sdk.upper()}_API_KEY" for sdk in _SDK_IMPORT.findall(sources)]
    return sorted(
        {*_VARIABLE_READ.findall(sources), *by_sdks}
        - {*runtime.config.sandbox.env, *(runtime.outside.variables if runtime.outside else ())}
    )


def _python_text(project: Project) -> str:
    files = [project.root / path for path in project.files if path.endswith(".py")]
    return "\n".join(python_text(file.read_bytes()) for file in files)
