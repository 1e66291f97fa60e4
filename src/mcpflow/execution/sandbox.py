"""Which of the sandbox's protections hold on this machine."""

import functools
import json
import re
import sys

from mcpflow.config import SandboxConfig
from mcpflow.execution.guest.orders import Mechanisms
from mcpflow.execution.interpreters import ask_guest

PROTECTIONS = {
    "writes": "generated code cannot write outside its copy of the project",
    "reads": "generated code cannot read your files, the original tools or other runs",
    "variables": "generated code sees only the environment variables in sandbox.env",
    "network": "generated code cannot open a connection outside its run",
    "signals": "generated code cannot signal processes outside its run",
    "memory": "a run's memory is limited",
    "processes": "a run's processes and threads are limited",
    "disk": "a run's disk space is limited",
    "cleanup": "no process outlives its run, even one that detaches itself",
}

_ONLY_WITH_NAMESPACES = {
    r"Permission denied: \\?'/tmp/[^/']+'": "a file that is named directly in /tmp",
    r"Permission denied: \\?'/(dev/shm/[^/']+|psm_\w+)\\?'": "named shared memory, nor the locks of a spawned process",
    r"Invalid cross-device link": "this move between folders",
}
_ESSENTIAL = ("writes", "reads", "network")
_LANDLOCK_GUARDS_SIGNALS = 6
_DEFAULT = SandboxConfig()


def probe_protections(config: SandboxConfig = _DEFAULT) -> dict[str, bool]:
    """Whether each of `PROTECTIONS` holds here under these settings."""
    return protections_from(probe_mechanisms(), config)


@functools.cache
def probe_mechanisms() -> Mechanisms:
    if sys.platform != "linux":
        return Mechanisms()
    return Mechanisms(*json.loads(ask_guest(sys.executable, "probe")))


def protections_from(has: Mechanisms, config: SandboxConfig) -> dict[str, bool]:
    if config.mode == "off":
        return dict.fromkeys(PROTECTIONS, False)
    guards_signals = has.landlock >= _LANDLOCK_GUARDS_SIGNALS or (has.seccomp and has.supervision)
    # The keeper enforces the limits, so they hold only where it cannot be stopped.
    watched = has.process_tree and (has.namespaces or guards_signals)
    return {
        "writes": has.namespaces or (has.landlock > 0 and has.seccomp),
        "reads": has.namespaces or has.landlock > 0,
        "variables": True,
        "network": not config.network and (has.namespaces or has.seccomp),
        "signals": has.namespaces or guards_signals,
        "memory": watched and has.rlimits,
        "processes": watched,
        "disk": watched and has.rlimits,
        "cleanup": watched,
    }


def why_uncontained(protections: dict[str, bool], config: SandboxConfig) -> str:
    """The refusal to run a model's code here, or "" where it may be run."""
    missing = _missing(protections, config)
    if config.mode == "auto":
        missing = [name for name in missing if name in _ESSENTIAL]
    if not missing or config.mode == "off":
        return ""
    return (
        f"Generated code cannot be contained here, so none is run: the sandbox lacks its {', '.join(missing)} "
        f"protections (sandbox.mode is `{config.mode}`). Run on Linux 5.13 or later with user namespaces or Landlock, "
        "as in a virtual machine or a container, or send the work to such machines with --scheduler. On a machine "
        "with nothing to lose, `sandbox.mode: off` runs the code with all your rights."
    )


def is_contained(protections: dict[str, bool]) -> bool:
    """Whether nothing that the code does can reach the user's files or a service."""
    return all(protections[name] for name in _ESSENTIAL)


def notes_on(protections: dict[str, bool], config: SandboxConfig) -> tuple[str, ...]:
    """What the results say where the sandbox was not whole."""
    if config.mode == "off":
        return ("The sandbox is off (sandbox.mode), so generated code runs with all your rights.",)
    missing = _missing(protections, config)
    return (f"The sandbox lacks these protections here: {', '.join(missing)}.",) if missing else ()


def _missing(protections: dict[str, bool], config: SandboxConfig) -> list[str]:
    return [name for name, holds in protections.items() if not holds and not (name == "network" and config.network)]


def broken_by_sandbox(has: Mechanisms, text: str) -> str:
    """Where a failure's text shows something that works in a sandbox with namespaces and not in this one: the cause."""
    if not has.namespaces and (has.landlock or has.seccomp):
        for symptom, what in _ONLY_WITH_NAMESPACES.items():
            if re.search(symptom, text):
                return (
                    f"no verdict: without user namespaces, the sandbox cannot allow {what}. "
                    "Allow user namespaces on this machine, or use one that has them"
                )
    return ""
