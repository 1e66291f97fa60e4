from pathlib import Path

import attrs
import pytest
from support.projects import REPOSITORY

from mcpflow.config import Config, load_config, override
from mcpflow.errors import ConfigError

pytestmark = pytest.mark.portable

SEED = Path(__file__).parent / "fixtures" / "seed-config.yaml"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "my config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return load


def test_the_configuration_of_the_original_evaluation_loads():
    config = load_config(SEED)
    assert config.llm_config.label == "openai/gpt-4o"
    assert (config.e2e_config.validation_level, config.job_count()) == ("import", 1)


def test_the_example_configuration_loads():
    assert load_config(REPOSITORY / "config.yaml.example").dataset_path == Path("example")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(SEED.read_text().replace("\n", "\r\n").encode(encoding)) == load_config(SEED)


@pytest.mark.parametrize("text", ["", "# nothing\n", "llm_config:\n"])
def test_every_key_is_optional(load, text):
    assert load(text) == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("llm_config: {temprature: 1}", "unknown key 'llm_config.temprature'. Did you mean 'temperature'"),
        ("temperature: 1", "Did you mean 'llm_config.temperature'"),
        ("llm_config: {samples: 2}", "at the top level"),
        ("debug_mode: 'false'", "debug_mode must be true or false"),
        ("samples: 2.9", "must be a whole number"),
        ("samples: true", "must be a whole number"),
        ("samples: 0", "at least 1"),
        ("llm_config: {temperature: '0.2'}", "without quotes"),
        ("llm_config: {timeout: .nan}", "must be a number"),
        ("llm_config: {timeout: 0}", "above 0"),
        ("llm_config: {base_url: 'localhost:80'}", "must start with http"),
        ("llm_config: [1]", "must hold `key: value` pairs"),
        ("framework_version: 1.0", "Put it in quotes"),
        ("fail_under: 80", "from 0 to 1"),
        ("tasks: tools_generation", "must be a list"),
        ("tasks: []", "nothing would run"),
        ("output_format: xml", "The choices are: json"),
        ("e2e_config: {generated_module_name: ../out}", "Use a Python name"),
        ("sandbox: {env: [KEY=value]}", "without values"),
        ("samples: 1\nsamples: 2", "line 2.*set twice"),
        ("llm_config:\n\tprovider: hf", "line 2.*not tabs"),
        ("evaluation_id: ${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE.*not set"),
        ("a: " + "[" * 5000, "nested more than"),
        ("#" * 2**21, "larger than the limit"),
        (b"evaluation_id: caf\xe9", "Save the file as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_refused_with_the_file_and_the_fix(load, text, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        load(text)
    assert "my config.yaml" in str(refusal.value)


@pytest.mark.parametrize("text", ["llm_config: {api_key: 123456789}", "llm_config:\n  api_key: 'sk-123456789"])
def test_a_refusal_does_not_quote_the_key(load, text):
    with pytest.raises(ConfigError) as refusal:
        load(text)
    assert "123456789" not in str(refusal.value)


def test_a_bare_off_turns_the_sandbox_off(load):
    assert load("sandbox: {mode: off}").sandbox.mode == "off"


def test_variables_expand_and_a_key_stays_out_of_the_repr(load, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-from-the-environment")
    config = load("llm_config: {api_key: '${MY_KEY}'}")
    assert config.llm_config.api_key == "sk-from-the-environment"
    assert "sk-from" not in repr(config)


def test_an_input_path_is_found_beside_the_file(load, tmp_path):
    (tmp_path / "beside").mkdir()
    assert load("dataset_path: beside").dataset_path == tmp_path / "beside"


def test_arguments_override_the_file_and_are_checked_alike():
    config = override(load_config(SEED), model="openai/org/other", samples=3, jobs=None, sandbox={"network": True})
    (model,) = config.chosen_models()
    assert (model.model_name, model.temperature, model.api_key) == ("org/other", 0.2, "YOUR_API_KEY_HERE")
    assert (config.samples, config.sandbox.network) == (3, True)
    with pytest.raises(ConfigError, match="Did you mean 'samples'"):
        override(config, sample=3)
    with pytest.raises(ConfigError, match="PROVIDER/NAME"):
        override(config, model="gpt-4o")


def test_a_key_and_address_go_only_to_their_own_provider(load):
    (other,) = override(
        load("llm_config: {provider: openai, api_key: k, base_url: 'http://a'}"), model="anthropic/c"
    ).chosen_models()
    assert (other.api_key, other.base_url) == (None, None)

    first, second = override(
        load("llm_config: {api_key: k}"), model=["anthropic/c", "openai/g"], base_url="https://b"
    ).chosen_models()
    assert (first.api_key, second.api_key) == ("k", None)
    assert first.base_url == second.base_url == "https://b"


def test_the_manual_lists_every_key():
    manual = (REPOSITORY / "docs" / "configuration.md").read_text(encoding="utf-8")
    sections = [Config, *(field.type for field in attrs.fields(Config) if attrs.has(field.type))]
    keys = [field.name for section in sections for field in attrs.fields(section) if not field.name.startswith("_")]
    assert [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(("key", "value"), [("replies", "r.jsonl"), ("prompts", "[r.jsonl]"), ("dataset_path", "d")])
def test_a_path_that_fits_two_different_files_is_refused(key, value, tmp_path, monkeypatch):
    for folder in (tmp_path / "here", tmp_path / "there"):
        (folder / "d").mkdir(parents=True)
        (folder / "r.jsonl").write_text(folder.name)
    (tmp_path / "there" / "c.yaml").write_text(f"{key}: {value}")
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(ConfigError, match=f"{key} could mean .*here.* or .*there"):
        load_config("../there/c.yaml")


def merging(count, parents):
    anchors = "".join(f"- &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * parents)}]}}\n" for n in range(1, count))
    return f"l:\n- &a0 {{k: 1}}\n{anchors}llm_config: {{<<: *a{count - 1}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (merging(3000, 1), "nested more than 100"),
        (merging(60, 2), "unknown key 'l'"),
        ("a: &a [*a]", "nested more than 100"),
        ("samples:\xa02\nseed: 1", "Line 1 has a look-alike of a space, U.00A0"),
        ("seed: 1\nllm_config:\n\u3000timeout: 5", "Line 3 has a look-alike of a space, U.3000"),
    ],
    ids=["merge chain", "doubling merges", "a list in itself", "after a colon", "as indentation"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, message, load):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_a_variable_may_have_a_default(load):
    assert load("evaluation_id: ${NEVER_SET:-local}").evaluation_id == "local"
