"""Every model-labelled candidate keeps the verdict that `recorded/verdicts.json` pins for it, by name."""

import json
from functools import partial

import pytest
from support.candidates import ALL_PROJECTS, CORPUS_PROJECTS, labelled_candidates, project_path
from support.recordings import CONFIG, VERDICTS, read_recording, recorded_candidates, replayed_verdicts, verdict_of

from mcpflow.datasets.project import load_project
from mcpflow.pipeline.judge import Judge
from mcpflow.source.splicing import original_source

PINNED = json.loads(VERDICTS.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def judge():
    with Judge(CONFIG) as judge:
        yield judge


def source_of(judge, project, tool):
    return original_source(project, judge.baseline(project).tools[tool])


def live_verdicts(judge, name, wanted):
    project = load_project(project_path(name), name)
    candidates = labelled_candidates(name, partial(source_of, judge, project))
    return {c.name: verdict_of(judge.judge_tool(project, c.tool, c.code)) for c in candidates if c.name in wanted}


@pytest.mark.parametrize("name", ALL_PROJECTS)
def test_the_recorded_runs_get_their_pinned_verdicts(name):
    replayed = replayed_verdicts(name)
    assert replayed == {one: PINNED[name][one] for one in read_recording(name)["runs"]}
    assert {one for one, verdict in PINNED[name].items() if verdict == "passed"} <= replayed.keys()


def test_the_pinned_verdicts_are_the_labels():

    labels = {
        f"{name}: {one.name}": (one.right, PINNED[name][one.name])
        for name in ALL_PROJECTS
        for one in recorded_candidates(name)
    }
    assert len(labels) == sum(map(len, PINNED.values())) == 326
    assert [name for name, (right, verdict) in labels.items() if right != (verdict == "passed")] == []


@pytest.mark.parametrize("name", [name for name in ALL_PROJECTS if name not in CORPUS_PROJECTS])
def test_candidates_with_no_recorded_run_fail_where_they_did(judge, name):
    recorded = read_recording(name)["runs"]
    early = {one: verdict for one, verdict in PINNED[name].items() if one not in recorded}
    assert not early or live_verdicts(judge, name, early) == early


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("textlab", "helpdesk") else pytest.param(name, marks=pytest.mark.extended)
        for name in ALL_PROJECTS
    ],
)
def test_real_runs_get_the_pinned_verdicts(judge, name):
    assert live_verdicts(judge, name, PINNED[name]) == PINNED[name]


@pytest.mark.extended
@pytest.mark.parametrize("name", CORPUS_PROJECTS)
def test_every_original_of_the_corpus_passes(judge, name):
    project = load_project(project_path(name), name)
    for tool in judge.baseline(project).tools:
        assert judge.judge_tool(project, tool, source_of(judge, project, tool)).passed, tool
