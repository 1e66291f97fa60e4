import json
import os
import shutil
import tracemalloc

import cattrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.results import files_in, large_report, report, tool, workflow

from mcpflow.errors import StorageError
from mcpflow.results import records
from mcpflow.results.report import Report, load, save
from mcpflow.results.storage import check_writable

# No low surrogates: after a high one, JSON would rightly read the two as one character.
TEXT = st.text(st.sampled_from('aA./\\"\n\r\0 é語😀\u2028\ud800'), max_size=4)
COUNT = st.integers(0, 3)
NUMBER = st.floats(0, 1e6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def few(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


def named(strategy):
    return st.dictionaries(TEXT | st.sampled_from(["syntax", "individual", "workflow"]), strategy, max_size=2)


def builds(record, texts="", **fields):
    return st.builds(record, **dict.fromkeys(texts.split(), TEXT), **fields)


STATUS = st.sampled_from(records.Status)
STAGES = named(
    builds(records.StageResult, "message feedback stdout stderr", status=STATUS, details=named(JSON), seconds=NUMBER)
)
TOOLS = builds(
    records.ToolResult,
    "name error reply code original prompt",
    sample=COUNT,
    stages=STAGES,
    truncated=st.booleans(),
    earlier_attempts=few(builds(records.Attempt, "reply code", stages=STAGES)),
    usage=builds(records.Usage, requests=COUNT, input_tokens=COUNT, seconds=NUMBER, cost=st.none() | NUMBER),
    extra=named(JSON),
    intermediate=named(TEXT),
)
WORKFLOWS = builds(
    records.WorkflowResult,
    "workflow_id workflow_name dataset_hash",
    sample=COUNT,
    tools=few(TOOLS),
    stages=STAGES,
    execution_time=NUMBER,
    steps=few(builds(records.WorkflowStep, "id name", tools=few(TEXT), next_steps=few(TEXT))),
    left_out=named(TEXT),
    modules=named(TEXT),
    versions=named(TEXT),
    protections=named(st.booleans()),
)
RUNS = builds(
    records.Run,
    "model prompt stopped",
    samples=COUNT,
    stages=few(TEXT),
    skipped_stages=few(TEXT),
    notes=few(TEXT),
    datasets=few(builds(records.DatasetResult, "name", workflows=few(WORKFLOWS), errors=few(TEXT))),
    provenance=builds(records.Provenance, "run_id", evaluation_id=st.none() | TEXT, settings_sent=named(JSON)),
)


@settings(max_examples=40)
@given(st.builds(Report, few(RUNS)))
def test_any_report_survives_saving_and_plain_cattrs(tmp_path_factory, result):
    folder = result.save(tmp_path_factory.mktemp("results"))
    plain = cattrs.unstructure(result)
    assert load(folder) == result
    assert cattrs.unstructure(load(folder)) == plain  # this covers the timings too, which == ignores
    assert cattrs.structure(json.loads(json.dumps(plain)), Report) == result
    for name, content in files_in(folder).items():
        if name.endswith(".json"):
            json.loads(content.decode("utf-8"), parse_constant=pytest.fail)


@pytest.fixture
def saved(tmp_path):
    return report(workflow(tool())).save(tmp_path / "my résults")


FILES = ["overall_summary.json", "example/summary.json", "example/evaluation_math.json"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "content", [b"", b'{"schema_version": 1, "cut', b"[]", b"\xff\xfe\xfd", b'{"schema_version": 1}', b"[" * 100_000]
)
def test_a_damaged_file_is_named(saved, name, content):
    (saved / name).write_bytes(content)
    with pytest.raises(StorageError) as caught:
        load(saved)
    assert str(caught.value).startswith(f"{saved / name}: ")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        *((name, '"schema_version": 1', '"schema_version": 3', "schema_version 3.*Upgrade") for name in FILES),
        (FILES[2], '"truncated": false', '"truncated": "false"', r"damaged.*tools\[0\].truncated"),
        (FILES[2], '"status": "passed"', '"status": "fine"', r"damaged.*stages"),
        (FILES[1], '"evaluation_math.json"', '"../../other.json"', "not inside the folder"),
        (FILES[1], '"evaluation_math.json"', '"gone.json"', "gone.json: missing"),
    ],
)
def test_a_wrong_value_is_refused_rather_than_misread(saved, name, old, new, message):
    (saved / name).write_text((saved / name).read_text().replace(old, new))
    with pytest.raises(StorageError, match=message):
        load(saved)


def test_files_that_an_editor_saved_again_still_load(saved):
    expected = load(saved)
    for name, encoding in zip(FILES, ["utf-8-sig", "utf-16", "utf-8"], strict=True):
        document = json.loads((saved / name).read_text()) | {"key_of_a_later_release": 1}
        (saved / name).write_text(json.dumps(document, indent=4), encoding, newline="\r\n")
    assert load(saved) == expected


def test_the_wrong_folder_is_explained(saved, tmp_path):
    assert load(saved / "overall_summary.json") == load(saved)
    for folder, message in [
        (saved / "example", "folder above"),
        (tmp_path, "holds no overall_summary.json"),
        (tmp_path / "nowhere", "is not a folder"),
    ]:
        with pytest.raises(StorageError, match=message):
            load(folder)
    assert os.listdir(tmp_path) == [saved.name]


def test_an_unusable_folder_is_refused_early_and_a_usable_one_is_not_made(tmp_path):
    check_writable(tmp_path / "new/results")
    assert os.listdir(tmp_path) == []
    (tmp_path / "file").touch()
    (tmp_path / "taken/overall_summary.json").mkdir(parents=True)
    for name in ["file", "file/results", "taken", "x" * 300]:
        with pytest.raises(StorageError):
            check_writable(tmp_path / name)


def test_a_copy_without_the_hidden_files_loads_and_is_not_written_to(saved, tmp_path):
    copy = shutil.copytree(saved, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    before = sorted(os.listdir(copy))
    assert load(copy) == load(saved)
    assert sorted(os.listdir(copy)) == before


def test_saving_holds_far_less_in_memory_than_it_writes(tmp_path):
    result = large_report(workflows=15)
    report(workflow(tool())).save(tmp_path / "warm-up")
    tracemalloc.start()
    try:
        save(result, tmp_path / "results")  # without the page, which is one text
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < sum(map(len, files_in(tmp_path / "results").values())) * 0.6
