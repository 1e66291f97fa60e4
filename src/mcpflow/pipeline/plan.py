"""Choose the stages of a run, and put them in order."""

from collections.abc import Iterable

from attrs import frozen

from mcpflow.config import Config
from mcpflow.errors import ConfigError
from mcpflow.plugins import Offer, Plugins
from mcpflow.tasks.builtin import TASKS
from mcpflow.tasks.protocol import Task
from mcpflow.textfiles import did_you_mean
from mcpflow.toolkit.stage import Stage

_SCOPES = ("tool", "workflow")


@frozen(kw_only=True)
class PlannedStage:
    stage: Stage
    name: str
    scope: str
    after: tuple[str, ...]
    plugin: str | None
    """None for a built-in stage."""


@frozen
class Plan:
    stages: tuple[PlannedStage, ...]
    """In running order."""
    skipped: tuple[str, ...]
    plugins: Plugins
    task: Task

    def of_scope(self, scope: str) -> list[PlannedStage]:
        return [stage for stage in self.stages if stage.scope == scope]


def plan_stages(config: Config, plugins: Plugins) -> Plan:
    """The stages that `stages`, or else `validation_level`, asks for, with those that they come after."""
    offers = plugins.offers("stages")
    placed: dict[str, PlannedStage] = {}

    def place(name: str, waiting: tuple[str, ...]) -> None:
        if name in placed:
            return
        if name in waiting:
            raise ConfigError(f"The stages {' -> '.join((*waiting, name))} wait for each other. Change one `after`.")
        stage = _read(name, offers[name], plugins)
        for earlier in (*stage.after, *_names(stage.stage, "needs")):
            owner = f"The stage {name!r} of the plugin {stage.plugin!r}"
            if earlier not in offers:
                raise ConfigError(
                    f"{owner} comes after {earlier!r}, which is no stage. {did_you_mean(earlier, offers)}"
                )
            place(earlier, (*waiting, name))
            if (stage.scope, placed[earlier].scope) == ("tool", "workflow"):
                raise ConfigError(
                    f"{owner} cannot come after {earlier!r}, which runs later. Give it scope = 'workflow'."
                )
        placed[name] = stage

    chosen = set(_chosen(config, offers))
    for name in offers:
        if name in chosen:
            place(name, ())
    ordered = sorted(placed.values(), key=lambda stage: _SCOPES.index(stage.scope))
    return Plan(tuple(ordered), tuple(name for name in offers if name not in placed), plugins, TASKS[config.tasks[0]])


def _chosen(config: Config, offers: dict[str, Offer]) -> Iterable[str]:
    if config.stages is not None:
        for name in config.stages:
            if name not in offers:
                raise ConfigError(f"There is no stage {name!r}. {did_you_mean(name, offers)}")
        return config.stages
    match config.e2e_config.validation_level:
        case "syntax":
            return ["syntax"]
        case "import":
            return ["syntax", "registration"]
        case "runtime":
            return [name for name, offer in offers.items() if getattr(offer.item, "scope", "tool") != "workflow"]
        case "integration":
            return offers


def _read(name: str, offer: Offer, plugins: Plugins) -> PlannedStage:
    scope = getattr(offer.item, "scope", "tool")
    if scope not in _SCOPES:
        raise ConfigError(
            f"The stage {name!r} of the plugin {offer.plugin!r} has the scope {scope!r}. {did_you_mean(scope, _SCOPES)}"
        )
    return PlannedStage(
        stage=offer.item,
        name=name,
        scope=scope,
        after=_names(offer.item, "after"),
        plugin=None if plugins.origins[offer.plugin] == "built in" else offer.plugin,
    )


def _names(stage: Stage, attribute: str) -> tuple[str, ...]:
    names = getattr(stage, attribute, ())
    return (names,) if isinstance(names, str) else tuple(names or ())
