"""All in which two runs differ besides the model, and so could explain a difference in their scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from mcpflow.output import shortened
from mcpflow.results import strict_json
from mcpflow.results.phrases import listed
from mcpflow.results.records import Run, WorkflowResult

Labels = tuple[str, str]
Twins = Mapping[str, tuple[list[WorkflowResult], list[WorkflowResult]]]
"""By name, the samples of each workflow that both runs have."""

_MAX_VALUE_CHARS = 120
_IDENTITY = ("provider", "model_name")
_SHAPING = (*_IDENTITY, "base_url", "api_version", "temperature", "max_tokens")
"""For results that list no `settings` of their own."""

# These move no verdict, or are compared by what came of them. Any other key is warned of, a new one too.
_PASSED_OVER = {
    *("framework_version", "evaluation_id", "output_path", "output_format", "log_level", "debug_mode"),
    *("save_intermediate_results", "jobs", "scheduler", "cache", "max_cost", "fail_under"),
    *("e2e_config.allow_parallel_execution", "e2e_config.generated_module_name", "e2e_config.warm_workers"),
    *("dataset_path", "models", "llm_config", "replies", "prompts", "templates_path", "samples", "seed", "tools"),
    *("tasks", "stages", "e2e_config.validation_level"),
}


def confounders(first: Run, second: Run, labels: Labels, twins: Twins) -> Iterator[str]:
    yield from _models(first, second, labels)
    yield from _prompts(first, second, labels, twins)
    yield from _rules(first, second, labels)
    yield from _projects(twins)


def _models(first: Run, second: Run, labels: Labels) -> Iterator[str]:
    for label, run in zip(labels, (first, second), strict=True):
        if len(models := sorted({one.model for one in run.provenance.answered_by} - {""})) > 1:
            yield f"Several models answered for {label}: {listed(models)}."
    asked = [_settings(first), _settings(second)]
    if not all(asked):
        if any(asked):
            yield f"The model's settings are not known for {labels[asked.index({})]}."
        return
    same_model = all(asked[0].get(key) == asked[1].get(key) for key in _IDENTITY)
    if first.model != second.model:  # that the models differ is what the runs' names say
        asked = [{key: value for key, value in one.items() if key not in _IDENTITY} for one in asked]
    yield from _differences("The setting {} differs", asked[0], asked[1], labels)

    sent = [run.provenance.settings_sent for run in (first, second)]
    if all(sent) and asked[0].get("temperature") == asked[1].get("temperature"):  # a model may refuse it
        old, new = ({"temperature": one.get("temperature")} for one in sent)
        yield from _differences("The {} that was really sent differs", old, new, labels)
    answered = [
        sorted(f"{one.model} {one.fingerprint}".strip() for one in run.provenance.answered_by)
        for run in (first, second)
    ]
    if same_model and all(answered) and answered[0] != answered[1]:
        yield f"What answered differs: {listed(answered[0])} for {labels[0]}; {listed(answered[1])} for {labels[1]}."


def _settings(run: Run) -> dict[str, Any]:
    """Empty for replies that came from elsewhere."""
    provenance = run.provenance
    if provenance.settings or not provenance.settings_sent:
        return provenance.settings
    configured = provenance.config.get("llm_config") or {}
    provider, _, name = run.model.partition("/")
    return {key: configured.get(key) for key in _SHAPING} | {"provider": provider, "model_name": name}


def _prompts(first: Run, second: Run, labels: Labels, twins: Twins) -> Iterator[str]:
    hashes = {first.provenance.prompt_hash, second.provenance.prompt_hash}
    if first.prompt != second.prompt:
        yield from _differences("The {} differs", {"prompt": first.prompt}, {"prompt": second.prompt}, labels)
    elif len(hashes - {""}) > 1:
        yield f"The prompt differs: both are called {first.prompt}, and their templates are not the same."
    elif reworded := [tool for pair in twins.values() for tool in _reworded(*pair)]:
        yield f"The text of the prompt differs for these tools: {listed(reworded)}."


def _reworded(first: list[WorkflowResult], second: list[WorkflowResult]) -> list[str]:
    old, new = (
        {tool.name: tool.prompt for workflow in samples for tool in workflow.answers if tool.prompt}
        for samples in (first, second)
    )
    return [name for name, text in old.items() if new.get(name, text) != text]


def _rules(first: Run, second: Run, labels: Labels) -> Iterator[str]:
    if (old := first.provenance.rules_version) != (new := second.provenance.rules_version):
        yield f"The rules of the verdicts differ: versions {old} and {new}. Judge the older replies again."
    for label, run, opposite in ((labels[0], first, second), (labels[1], second, first)):
        if stages := [name for name in run.stages if name not in opposite.stages]:
            yield f"The stages differ, so go by each stage's own row. Only {label} ran: {', '.join(stages)}."

    before, after = _configuration(first), _configuration(second)
    known = before.keys() & after.keys()  # a key that one release lacks was nobody's choice
    before, after = ({key: value for key, value in one.items() if key in known} for one in (before, after))
    yield from _differences("The setting {} differs", before, after, labels)
    before, after = _versions(first), _versions(second)
    if first.provenance.suite_version and second.provenance.suite_version:
        before["the suite"], after["the suite"] = first.provenance.suite_version, second.provenance.suite_version
    yield from _differences("The version of {} differs", before, after, labels)


def _configuration(run: Run) -> dict[str, Any]:
    chosen = _flat({key: value for key, value in run.provenance.config.items() if key not in _PASSED_OVER})
    chosen = {key: value for key, value in chosen.items() if key not in _PASSED_OVER}
    return chosen | {"samples": run.samples, "seed": run.provenance.seed}


def _versions(run: Run) -> dict[str, Any]:
    return {
        name: one for name, one in run.provenance.versions.items() if name.partition(" ")[0] in ("mcpflow", "plugin")
    }


def _projects(twins: Twins) -> Iterator[str]:
    pairs = {name: (first[0], second[0]) for name, (first, second) in twins.items()}
    if edited := sorted(name for name, (old, new) in pairs.items() if old.dataset_hash != new.dataset_hash):
        yield f"The datasets differ. These workflows' files changed between the runs: {listed(edited)}."
    for field, subject in (("versions", "projects ran on other versions of"), ("protections", "sandboxes differ in")):
        tables = [(getattr(old, field), getattr(new, field)) for old, new in pairs.values()]
        if names := {key for old, new in tables if old and new for key, _ in old.items() ^ new.items()}:
            yield f"The {subject}: {listed(sorted(names))}."


def _differences(subject: str, first: Mapping[str, Any], second: Mapping[str, Any], labels: Labels) -> Iterator[str]:
    old, new = _flat(first), _flat(second)
    for key in old | new:
        if old.get(key) != new.get(key):
            before, after = _shown(old.get(key)), _shown(new.get(key))
            yield f"{subject.format(key)}: {before} for {labels[0]}, {after} for {labels[1]}."


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            found |= _flat(value, f"{prefix}{key}.")
        else:
            found[f"{prefix}{key}"] = strict_json.plain(value)
    return found


def _shown(value: object) -> str:
    return "unset" if value is None else shortened(strict_json.dumps(value, indent=None), _MAX_VALUE_CHARS)
