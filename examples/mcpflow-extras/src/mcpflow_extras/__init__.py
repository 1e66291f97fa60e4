"""An example mcpflow plugin: a stage, a provider and a rule."""

import mcpflow
from mcpflow_extras.command import Command
from mcpflow_extras.matches import Matches
from mcpflow_extras.no_blocking import NoBlocking


@mcpflow.hookimpl
def mcpflow_stages() -> list[mcpflow.Stage]:
    return [NoBlocking()]


@mcpflow.hookimpl
def mcpflow_providers() -> list[mcpflow.Provider]:
    return [Command()]


@mcpflow.hookimpl
def mcpflow_rules() -> list[mcpflow.Rule]:
    return [Matches()]
