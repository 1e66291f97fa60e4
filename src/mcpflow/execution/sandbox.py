"""Which of the sandbox's protections hold on this machine."""

import functools
import json
import sys

from mcpflow.config import SandboxConfig
from mcpflow.errors import ConfigError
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


def warnings_for(protections: dict[str, bool], config: SandboxConfig) -> tuple[str, ...]:
    """A sentence for each protection that is wanted and missing. ConfigError where the mode is `require`."""
    if config.mode == "off":
        return ("The sandbox is off (sandbox.mode), so generated code runs with all your rights.",)
    missing = [name for name, holds in protections.items() if not holds and not (name == "network" and config.network)]
    if missing and config.mode == "require":
        raise ConfigError(
            f"sandbox.mode is `require`, but this machine lacks these protections: {', '.join(missing)}. "
            "Run on Linux with user namespaces or Landlock, or set sandbox.mode to `auto` to go without them."
        )
    return tuple(
        f"The sandbox lacks its `{name}` protection here, so it is not ensured that {PROTECTIONS[name]}."
        for name in missing
    )
