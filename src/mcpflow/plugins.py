"""Load plugins and collect what they hand over. A bad installed plugin does not take the others down."""

from __future__ import annotations

import importlib
import importlib.metadata
import inspect
import logging
import threading
import uuid
from collections.abc import Iterable
from typing import Any, Literal

import pluggy
from attrs import frozen

from mcpflow import hookspecs
from mcpflow.errors import ConfigError

logger = logging.getLogger("mcpflow")

Kind = Literal["stages", "tasks", "providers", "rules"]

_BUILT_IN: dict[Kind, str] = {
    "stages": "mcpflow.stages.builtin",
    "tasks": "mcpflow.tasks.builtin",
    "providers": "mcpflow.providers.builtin",
    "rules": "mcpflow.cases.builtin",
}
_METHOD: dict[Kind, str] = {"stages": "check", "tasks": "problems", "providers": "complete", "rules": "check"}


@frozen
class Offer:
    """A stage, task, provider or rule, and the plugin that handed it over."""

    item: Any
    plugin: str


class Plugins:
    """The built-in plugins, those installed in the entry-point group `mcpflow`, and those passed in."""

    def __init__(self, passed: Iterable[object] = ()) -> None:
        self._manager = pluggy.PluginManager("mcpflow")
        self._manager.add_hookspecs(hookspecs)
        self.passed = list(passed)
        self._instance = uuid.uuid4().hex
        self._lock = threading.RLock()
        self._offers: dict[Kind, dict[str, Offer]] = {}
        self.origins: dict[str, str] = {}
        """Where each plugin came from, by name."""
        self.installed: set[str] = set()
        """The plugins that came through an entry point."""
        self.problems: list[str] = []
        """One message for each plugin that did not load, or whose hook failed."""
        for entry in sorted(importlib.metadata.entry_points(group="mcpflow"), key=lambda entry: entry.name):
            origin = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value
            try:
                self._register(entry.load(), entry.name, origin)
                self.installed.add(entry.name)
            except (Exception, SystemExit) as problem:
                self._complain(f"The plugin {entry.name!r} ({origin}) did not load", problem)
        for plugin in self.passed:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            try:
                self._register(plugin, name, "passed in")
            except (pluggy.PluginValidationError, ValueError) as problem:
                raise ConfigError(f"The plugin {name!r} cannot be used: {problem}") from None

    def offers(self, kind: Kind) -> dict[str, Offer]:
        """The stages, tasks, providers or rules by name, built-in ones first."""
        with self._lock:
            if kind not in self._offers:
                self._offers[kind] = self._collect(kind)
        return self._offers[kind]

    def version_of(self, name: str) -> str:
        """A text that changes with a plugin: its origin, and its source where that can be found."""
        plugin: Any = self._manager.get_plugin(name)
        try:
            source = inspect.getsource(plugin if inspect.ismodule(plugin) else type(plugin))
        except (OSError, TypeError):  # as in a notebook, where it may change at any time
            source = self._instance
        return f"{name} {self.origins[name]} {source}"

    def __reduce__(self) -> tuple[type[Plugins], tuple[list[object]]]:
        """A cluster's worker loads its own installed plugins, and is sent only those that it needs for rules."""
        return Plugins, ([plugin for plugin in self.passed if hasattr(plugin, "mcpflow_rules")],)

    def _collect(self, kind: Kind) -> dict[str, Offer]:
        # Imported on demand, so that judging replies does not load the test-case rules.
        self._register(importlib.import_module(_BUILT_IN[kind]), _BUILT_IN[kind], "built in")
        hooks = getattr(self._manager.hook, f"mcpflow_{kind}").get_hookimpls()
        found: dict[str, Offer] = {}
        for hook in sorted(hooks, key=lambda hook: hook.plugin_name != _BUILT_IN[kind]):
            try:
                for item in hook.function() or ():
                    _admit(Offer(item, hook.plugin_name), kind, found)
            except Exception as problem:
                what = f"The plugin {hook.plugin_name!r} failed in mcpflow_{kind}"
                if hook.plugin_name not in self.installed:  # asked for by name: a run without it would mislead
                    raise ConfigError(f"{what}: {type(problem).__name__}: {problem}") from problem
                self._complain(what, problem)
        return found

    def notify(self, event: str, **arguments: object) -> None:
        """Call an event hook of each plugin."""
        for hook in getattr(self._manager.hook, event).get_hookimpls():
            wanted = (*hook.argnames, *hook.kwargnames)
            try:
                hook.function(**{name: value for name, value in arguments.items() if name in wanted})
            except Exception as problem:
                self._complain(f"The plugin {hook.plugin_name!r} failed in {event}", problem)

    def _register(self, plugin: object, name: str, origin: str) -> None:
        if self._manager.is_registered(plugin):
            return
        while name in self.origins:
            name += "'"
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            if not self._manager.get_hookcallers(plugin):
                raise ValueError("it has no hook. Pass a module or object with a function marked @mcpflow.hookimpl.")
        except Exception:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        self.origins[name] = origin

    def _complain(self, what: str, problem: BaseException) -> None:
        message = f"{what}: {type(problem).__name__}: {problem}"
        if message not in self.problems:
            self.problems.append(message)
            logger.warning("%s", message)


def _admit(offer: Offer, kind: Kind, found: dict[str, Offer]) -> None:
    name = getattr(offer.item, "name", None)
    if isinstance(offer.item, type):
        raise TypeError(f"return an instance of {offer.item.__name__}, not the class")
    # A built-in provider has `connect` in its place, which gives a connection for a whole run.
    has_method = offer.plugin == _BUILT_IN["providers"] or callable(getattr(offer.item, _METHOD[kind], None))
    if not isinstance(name, str) or not name or not has_method:
        raise TypeError(f"{type(offer.item).__name__} needs a `name` and a method `{_METHOD[kind]}`")
    # A plugin's rule takes the place of a built-in one, so that a new built-in rule breaks no plugin.
    if name in found and not (kind == "rules" and found[name].plugin == _BUILT_IN[kind]):
        raise ValueError(f"the name {name!r} is taken by the plugin {found[name].plugin!r}; choose another")
    found[name] = offer
