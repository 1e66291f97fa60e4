"""Choose the stages of each task, and put them in order."""

from collections.abc import Iterable, Mapping

from attrs import frozen

from mcpflow.config import Config
from mcpflow.errors import ConfigError
from mcpflow.plugins import Offer, Plugins
from mcpflow.results.records import TOOLS_GENERATION
from mcpflow.textfiles import did_you_mean
from mcpflow.toolkit.stage import Stage
from mcpflow.toolkit.task import Task

_SCOPES = ("tool", "workflow")


@frozen(kw_only=True)
class PlannedStage:
    stage: Stage
    name: str
    scope: str
    after: tuple[str, ...]
    plugin: str | None
    """None for a built-in stage."""


@frozen(kw_only=True)
class TaskPlan:
    task: Task
    plugin: str | None
    stages: tuple[PlannedStage, ...]
    """In running order."""
    skipped: tuple[str, ...]
    evidence: str

    @property
    def name(self) -> str:
        return self.task.name

    def of_scope(self, scope: str) -> list[PlannedStage]:
        return [stage for stage in self.stages if stage.scope == scope]


@frozen
class Plan:
    tasks: Mapping[str, TaskPlan]
    """All that plugins offer, since saved replies may name any."""
    plugins: Plugins

    def of(self, task: str) -> TaskPlan:
        """Raises ConfigError for a task that does not exist, or that the settings leave without a stage."""
        if task not in self.tasks:
            raise ConfigError(f"There is no task {task!r}. {did_you_mean(task, self.tasks)}")
        if not (plan := self.tasks[task]).stages:
            raise ConfigError(
                f"None of the chosen stages judges the task {task}, whose stages are {', '.join(plan.skipped)}. "
                "Choose among those, or leave out `stages` and `validation_level`."
            )
        return plan

    def chosen(self, config: Config) -> list[TaskPlan]:
        return [self.of(task) for task in dict.fromkeys(config.tasks or [TOOLS_GENERATION])]


def make_plan(config: Config, plugins: Plugins) -> Plan:
    plan = Plan({name: _plan(offer, config, plugins) for name, offer in plugins.offers("tasks").items()}, plugins)
    known = [*plugins.offers("stages"), *(stage.name for one in plan.tasks.values() for stage in one.stages)]
    known += (name for one in plan.tasks.values() for name in one.skipped)
    for name in config.stages or ():
        if name not in known:
            raise ConfigError(f"There is no stage {name!r}. {did_you_mean(name, dict.fromkeys(known))}")
    if config.tasks or not config.replies:
        plan.chosen(config)
    return plan


def _plan(offer: Offer, config: Config, plugins: Plugins) -> TaskPlan:
    """The task's stages that `stages`, or else `validation_level`, asks for, with those that they come after."""
    task: Task = offer.item
    listed = list(getattr(task, "stages", ()))
    own = {one.name: Offer(one, offer.plugin) for one in listed if not isinstance(one, str)}
    offers = plugins.offers("stages") | own
    named = [one if isinstance(one, str) else one.name for one in listed]
    owner = f"The task {task.name!r} of the plugin {offer.plugin!r}"
    if not named or not all(callable(getattr(task, method, None)) for method in ("prompt", "solution")):
        raise ConfigError(f"{owner} needs `stages`, and the methods `problems`, `prompt` and `solution`.")
    if unknown := [name for name in named if name not in offers]:
        raise ConfigError(f"{owner} names {unknown[0]!r}, which is no stage. {did_you_mean(unknown[0], offers)}")
    joining = (name for name, one in offers.items() if task.name in (_names(one.item, "tasks") or [TOOLS_GENERATION]))
    available = {name: offers[name] for name in (*named, *joining)}
    placed = _in_order(_chosen(config, available), offers, plugins)
    return TaskPlan(
        task=task,
        plugin=_outsider(offer, plugins),
        stages=tuple(sorted(placed.values(), key=lambda stage: _SCOPES.index(stage.scope))),
        skipped=tuple(name for name in available if name not in placed),
        evidence=getattr(task, "evidence", named[-1]),
    )


def _in_order(chosen: Iterable[str], offers: dict[str, Offer], plugins: Plugins) -> dict[str, PlannedStage]:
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

    for name in chosen:
        place(name, ())
    return placed


def _chosen(config: Config, offers: dict[str, Offer]) -> Iterable[str]:
    wanted = config.stages
    match config.e2e_config.validation_level if wanted is None else None:
        case "syntax":
            wanted = ("syntax",)
        case "import":
            wanted = ("syntax", "registration")
        case "runtime":
            wanted = tuple(name for name, one in offers.items() if getattr(one.item, "scope", "tool") != "workflow")
    return [name for name in offers if wanted is None or name in wanted]


def _read(name: str, offer: Offer, plugins: Plugins) -> PlannedStage:
    scope = getattr(offer.item, "scope", "tool")
    if scope not in _SCOPES:
        raise ConfigError(
            f"The stage {name!r} of the plugin {offer.plugin!r} has the scope {scope!r}. {did_you_mean(scope, _SCOPES)}"
        )
    after = _names(offer.item, "after")
    return PlannedStage(stage=offer.item, name=name, scope=scope, after=after, plugin=_outsider(offer, plugins))


def _outsider(offer: Offer, plugins: Plugins) -> str | None:
    return None if plugins.origins[offer.plugin] == "built in" else offer.plugin


def _names(stage: Stage, attribute: str) -> tuple[str, ...]:
    names = getattr(stage, attribute, ())
    return (names,) if isinstance(names, str) else tuple(names or ())
