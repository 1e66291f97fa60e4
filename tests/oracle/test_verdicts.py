"""Verdicts on model-labelled candidates: the corpus, and projects written in other styles."""

from functools import partial

import pytest
from support.candidates import corpus_candidates, project_path, written_candidates
from support.projects import CORPUS

from mcpflow import Status
from mcpflow.config import Config, E2EConfig
from mcpflow.datasets.project import load_project
from mcpflow.datasets.splicing import original_source
from mcpflow.pipeline.judge import Judge

CORPUS_PROJECTS = sorted(path.name for path in (CORPUS / "projects").iterdir())
WRITTEN_PROJECTS = ["couriers", "greenhouse", "leads", "lending", "newsroom", "payroll", "tides"]


@pytest.fixture(scope="module")
def judge():
    # One candidate never returns.
    with Judge(Config(e2e_config=E2EConfig(execution_timeout=4))) as judge:
        yield judge


def judged(judge, name, candidates):
    project = load_project(project_path(name), name)
    return [(candidate, judge.judge_tool(project, candidate.tool, candidate.code)) for candidate in candidates]


def source_of(judge, name, tool):
    project = load_project(project_path(name), name)
    return original_source(project, judge.baseline(project).tools[tool])


def refused(results):
    return {
        f"{candidate.tool} {candidate.label}": [stage.message for stage in result.stages.values()]
        for candidate, result in results
        if candidate.right and not result.passed
    }


def missed(results):
    return [f"{c.tool} {c.label}" for c, result in results if not c.right and result.status is not Status.FAILED]


def test_the_corpus(judge):
    results = [pair for name in CORPUS_PROJECTS for pair in judged(judge, name, corpus_candidates(name))]
    assert [candidate.right for candidate, _ in results].count(True) == 30
    assert len(results) == 82
    assert refused(results) == {}
    assert len(missed(results)) <= 2, missed(results)


@pytest.mark.extended
@pytest.mark.parametrize("name", CORPUS_PROJECTS)
def test_every_original_of_the_corpus_passes(judge, name):
    project = load_project(project_path(name), name)
    for tool in judge.baseline(project).tools:
        assert judge.judge_tool(project, tool, source_of(judge, name, tool)).passed, tool


@pytest.mark.extended
def test_projects_in_other_styles(judge):
    results = []
    for name in WRITTEN_PROJECTS:
        results += judged(judge, name, written_candidates(name, partial(source_of, judge, name)))
    assert refused(results) == {}
    assert len(missed(results)) <= 0.1 * sum(not candidate.right for candidate, _ in results), missed(results)
