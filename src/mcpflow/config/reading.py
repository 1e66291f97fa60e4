"""Turn YAML and keyword arguments into settings, with no silent coercion."""

import os
import re
import sys
import types
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import attrs

from mcpflow.config.extra_body import read_extra_body
from mcpflow.config.settings import Config, LLMConfig, ModelEntry
from mcpflow.credentials import is_exposed, origin_of
from mcpflow.errors import ConfigError
from mcpflow.locations import the_one_of
from mcpflow.textfiles import did_you_mean, odd_space, read_bytes
from mcpflow.variables import expand

S = TypeVar("S")
Model = str | Mapping[str, Any]
"""`PROVIDER/NAME`, or an entry of `models`."""

MAX_CONFIG_BYTES = 2**20
SAVED_HEADING = "# Repeats this experiment: mcpflow run --config config.yaml --output ANOTHER_FOLDER"
"""Opens the file in a results folder, whose paths mean what lies beside it."""

_KINDS: dict[type, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def load_config(path: str | os.PathLike[str] | None = None, defaults: Config = Config()) -> Config:  # noqa: B008 (frozen)
    """Read a configuration file. With no path, the defaults."""
    if path is None:
        return defaults
    from mcpflow.config.parsing import parse_yaml

    path = Path(path)
    data = read_bytes(path, limit=MAX_CONFIG_BYTES)
    hint = odd_space(data.decode(errors="replace"))
    try:
        values = parse_yaml(data, path)
    except ConfigError as problem:
        raise ConfigError(f"{problem}{hint}") from None
    try:
        config = _update(defaults, {} if values is None else values, "", from_file=True)
        config.chosen_models()  # refuses a bad entry now
        return _beside(config, path.parent, only=SAVED_HEADING.encode() in data)
    except ConfigError as problem:
        raise ConfigError(f"{path}: {problem}{hint}") from None


def override(
    config: Config, *, model: Model | Sequence[Model] | None = None, base_url: str | None = None, **values: Any
) -> Config:
    """Apply flags or keyword arguments, checked as a file's values are. None leaves a setting alone."""
    given = {key: value for key, value in values.items() if value is not None}
    if model:
        models = [model] if isinstance(model, str | Mapping) else model
        given = {"replies": None, **given, "models": [entry for one in models for entry in _meant(one, config)]}
    before, config = config, _update(config, given, "")
    llm = config.llm_config
    if base_url is not None:
        llm = attrs.evolve(_update(llm, {"base_url": base_url}, "llm_config."), address_for_all=True)
    if "api_key" not in given.get("llm_config", ()) and not _key_may_follow(before.llm_config.base_url, llm.base_url):
        llm = attrs.evolve(llm, api_key=None)
    entries = (one if isinstance(one, str) else _moved(one, before, llm.base_url, base_url) for one in config.models)
    config = attrs.evolve(config, llm_config=llm, models=tuple(entries))
    config.chosen_models()  # refuses a malformed name now
    return config


def _meant(model: Model, config: Config) -> Sequence[Model | ModelEntry]:
    """A flag that names entries of the file chooses them, with their settings."""
    entries = {one: one.over(config.llm_config) for one in config.models if isinstance(one, ModelEntry)}
    named = [one for one, llm in entries.items() if llm.label == model]
    if named or model in config.models:
        return named or [model]
    return [one for one, llm in entries.items() if llm.model == model] or [model]


def _moved(entry: ModelEntry, before: Config, shared: str | None, flag: str | None) -> ModelEntry:
    """The entry once the address has been overridden, without a key that was given for another."""
    changes = dict(entry.changes)
    new: str | None
    if "base_url" in changes:
        if flag is None:
            return entry
        old, new = changes.pop("base_url"), flag
        if changes.get("api_key") is None and old and _key_may_follow(old, new):
            changes |= {"base_url": new}  # still its own server, which is given no key
    elif entry in before.models:
        old, new = before.llm_config.base_url, shared
    else:
        return entry
    if not _key_may_follow(old, new):
        changes.pop("api_key", None)
    return attrs.evolve(entry, changes=changes)


def _key_may_follow(old: str | None, new: str | None) -> bool:
    """A key stays with the address that it was given with. One that had none goes as far as the environment's would."""
    if old is not None:
        return origin_of(old) == origin_of(new or "")
    return new is None or not is_exposed(new)


def _beside(config: Config, folder: Path, *, only: bool) -> Config:
    """An input path is looked for from the current folder, and beside the configuration file."""

    def places(path: Path) -> list[Path]:
        return [folder / path] if only else [path, folder / path]

    for name in ("dataset_path", "replies", "templates_path"):
        if (path := getattr(config, name)) and not (only and name == "dataset_path"):
            config = _update(config, {name: the_one_of(places(path), name) or path}, "")
    prompts = [str(the_one_of(filter(os.path.isfile, places(Path(one))), "prompts") or one) for one in config.prompts]
    return attrs.evolve(config, prompts=tuple(prompts))


def _update(settings: S, values: object, prefix: str, *, from_file: bool = False) -> S:
    return attrs.evolve(settings, **_changes(settings, values, prefix, from_file))  # type: ignore[misc]


def _changes(settings: object, values: object, prefix: str, from_file: bool) -> dict[str, Any]:
    cls: Any = type(settings)
    if not isinstance(values, Mapping):
        raise ConfigError(f"{prefix.rstrip('.') or 'the file'} must hold `key: value` pairs, not {_kind(values)}.")
    fields = {name: field for name, field in attrs.fields_dict(cls).items() if not name.startswith("_")}
    changes: dict[str, Any] = {}
    for key, value in values.items():
        if key not in fields:
            raise ConfigError(f"unknown key '{prefix}{key}'. {_suggest(key, fields)}")
        kind: Any = fields[key].type
        if attrs.has(kind):
            section = {} if value is None else value
            changes[key] = _update(getattr(settings, key), section, f"{prefix}{key}.", from_file=from_file)
        else:
            changes[key] = _convert(value, kind, prefix + key, from_file)
            _check(changes[key], fields[key], prefix + key)
    if cls is LLMConfig and changes.keys() & {"provider", "model_name"}:
        changes["names_provider"] = True
    if cls is LLMConfig and "max_tokens" in changes:
        changes["names_max_tokens"] = True
    if "api_key" in changes:
        variable = re.fullmatch(r"\s*\$\{(?:env:)?(\w+)(?::-.*)?\}\s*", values["api_key"] or "")
        changes["key_variable"] = variable and variable[1]
    return changes


def _entry(value: object, key: str, from_file: bool) -> str | ModelEntry:
    if isinstance(value, ModelEntry):
        return value
    if isinstance(value, str):
        return str(_convert(value, str, key, from_file))
    if not isinstance(value, Mapping):
        raise ConfigError(f"{key} must be PROVIDER/NAME or `key: value` pairs, not {_kind(value)}.")
    known = ["model", "name", *(name for name in attrs.fields_dict(LLMConfig) if not name.startswith("_"))]
    for name in (name for name in value if name not in known):
        shared = name in attrs.fields_dict(Config) and name != "models"
        advice = "It holds for all models: put it at the top level." if shared else did_you_mean(name, known)
        raise ConfigError(f"unknown key '{key}.{name}'. {advice} A field for the service goes under extra_body.")
    settings = dict(value)
    model, name = (_convert(settings.pop(one, None), str | None, f"{key}.{one}", from_file) for one in known[:2])
    if name is not None and not (name.strip() and name.isprintable()):
        raise ConfigError(f"{key}.name must be one line of text. Change it, or remove the key.")
    changes = _changes(LLMConfig(), settings, f"{key}.", from_file)
    provider, model_name = changes.pop("provider", None), changes.pop("model_name", None)
    if model is not None:
        whole = LLMConfig().for_model(model)
        if provider not in (None, whole.provider) or model_name not in (None, whole.model_name):
            raise ConfigError(f"{key} names two models. Give either model, or provider and model_name.")
        provider, model_name = whole.provider, whole.model_name
    return ModelEntry(name=name and name.strip(), provider=provider, model_name=model_name, changes=changes)


def _suggest(key: object, fields: Mapping[str, Any]) -> str:
    for section in attrs.fields(Config):
        kind: Any = section.type
        if attrs.has(kind) and key in attrs.fields_dict(kind):
            return f"Did you mean '{section.name}.{key}'?"
    if key in attrs.fields_dict(Config):
        return f"Did you mean {key!r} at the top level?"
    return did_you_mean(key, fields)


def _convert(value: Any, kind: Any, key: str, from_file: bool) -> Any:
    if get_origin(kind) in (types.UnionType, Union):
        return None if value is None else _convert(value, get_args(kind)[0], key, from_file)
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple):
            raise ConfigError(f"{key} must be a list, not {_kind(value)}. Put its values in square brackets.")
        if key == "models":
            return tuple(_entry(item, f"models[{index}]", from_file) for index, item in enumerate(value))
        return tuple(_convert(item, get_args(kind)[0], key, from_file) for item in value)
    if get_origin(kind) is dict:
        return read_extra_body(value, key, from_file=from_file)
    if kind is str and type(value) is date:  # YAML reads a bare api_version so
        return value.isoformat()
    if from_file and isinstance(value, str) and key != "domain_notes":
        # A key that is not set is reported when a model is asked: judging saved replies needs none.
        with suppress(ConfigError) if key.endswith("api_key") else nullcontext():
            value = expand(value.strip(), key)
    if get_origin(kind) is Literal:
        return _choose(value, get_args(kind), key)
    if kind is Path and isinstance(value, str | os.PathLike) and os.fspath(value) and "\0" not in os.fspath(value):
        return Path(os.path.expanduser(value))
    if kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if kind in (bool, int, str) and type(value) is kind:
        return value
    shown = _kind(value) if key.endswith("api_key") or not isinstance(value, str | int | float) else repr(value)
    fix = "Put it in quotes." if kind is str else "Write it without quotes." if isinstance(value, str) else ""
    raise ConfigError(f"{key} must be {_KINDS[kind]}, not {shown}. {fix or 'Change it, or remove the key.'}")


def _choose(value: Any, choices: tuple[str, ...], key: str) -> str:
    if value is False and "off" in choices:  # YAML reads a bare `off` as false
        return "off"
    if key == "log_level" and isinstance(value, str):
        value = value.upper()
    if not isinstance(value, str) or value not in choices:
        shown = repr(value) if isinstance(value, str) else _kind(value)
        raise ConfigError(f"{key} cannot be {shown}. The choices are: {', '.join(choices)}.")
    return value


def _check(value: Any, field: "attrs.Attribute[Any]", key: str) -> None:
    if value is None:
        return
    if bounds := field.metadata:
        if value < bounds["least"] or (bounds["above"] and value == bounds["least"]):
            raise ConfigError(
                f"{key} must be {'above' if bounds['above'] else 'at least'} {bounds['least']}, not {value}."
            )
        if bounds["most"] is not None and value > bounds["most"]:
            raise ConfigError(f"{key} must be from {bounds['least']} to {bounds['most']}, not {value}.")
    if field.name in ("tasks", "stages", "tools") and not value:
        raise ConfigError(f"{key} is empty, so nothing would run. Name at least one, or remove the key.")
    if field.name == "generated_module_name" and (not value.isidentifier() or value in ("samples", "intermediate")):
        raise ConfigError(f"{key} cannot be {value!r}. Use a Python name such as generated_tools.")
    if field.name == "base_url" and not value.startswith(("http://", "https://")):
        raise ConfigError(f"{key} must start with http:// or https://, as in http://localhost:8000/v1.")
    if field.name == "env" and not all(name.isidentifier() for name in value):
        raise ConfigError(f"{key} lists the names of variables, without values. Put the values in the environment.")


def _kind(value: object) -> str:
    names: dict[type, str] = {type(None): "empty", list: "a list", tuple: "a list", dict: "a mapping"}
    return {**_KINDS, **names}.get(type(value), f"a {type(value).__name__}")
