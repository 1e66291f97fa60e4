"""An example mcpflow plugin: two stages, a provider and a rule."""

import mcpflow
from mcpflow_extras.command import Command
from mcpflow_extras.matches import Matches
from mcpflow_extras.no_blocking import NoBlocking
from mcpflow_extras.repeatable import Repeatable


@mcpflow.hookimpl
def mcpflow_stages() -> list[mcpflow.Stage]:
    return [NoBlocking(), Repeatable()]


@mcpflow.hookimpl
def mcpflow_providers() -> list[mcpflow.Provider]:
    return [Command()]


@mcpflow.hookimpl
def mcpflow_rules() -> list[mcpflow.Rule]:
    return [Matches()]
