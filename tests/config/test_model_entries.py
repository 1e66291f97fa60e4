import pytest

from mcpflow.config import load_config, override
from mcpflow.errors import ConfigError

pytestmark = pytest.mark.portable

TWO = """
llm_config: {api_key: shared, temperature: 0.2, extra_body: {top_p: 0.5}}
models:
  - openai/gpt-4o
  - {model: openai/qwen3, name: high, base_url: 'https://own/v1', api_key: own, reasoning_effort: high}
  - {model: openai/qwen3, name: low, base_url: 'https://own/v1', temperature: null, extra_body: {logit_bias: {7: -1}}}
"""


@pytest.fixture
def models(tmp_path):
    def models(text, **flags):
        (tmp_path / "c.yaml").write_text(text)
        return override(load_config(tmp_path / "c.yaml"), **flags).chosen_models()

    return models


def test_an_entry_inherits_what_it_leaves_out_but_no_key_for_its_own_address(models):
    assert [(m.label, m.api_key, m.inherits_keys, m.temperature, m.extra_body) for m in models(TWO)] == [
        ("openai/gpt-4o", "shared", True, 0.2, {"top_p": 0.5}),
        ("high", "own", False, 0.2, {"top_p": 0.5}),
        ("low", None, False, None, {"logit_bias": {"7": -1}}),
    ]


def test_an_entry_may_name_its_model_as_llm_config_does_or_leave_it_to_that(models):
    text = (
        "llm_config: {model_name: a}\nmodels: [{name: hot}, {provider: azure, model_name: b, api_version: 2024-10-21}]"
    )
    assert [(m.model, m.api_version) for m in models(text)] == [("openai/a", None), ("azure/b", "2024-10-21")]


@pytest.mark.parametrize(("flag", "labels"), [("low", ["low"]), ("openai/qwen3", ["high", "low"]), ("hf/x", ["hf/x"])])
def test_a_flag_chooses_among_the_entries(models, flag, labels):
    assert [one.label for one in models(TWO, model=flag)] == labels


def test_an_entrys_key_does_not_follow_a_flag_to_another_address(models):
    (moved,) = models(TWO.replace("api_key: shared, ", ""), model="high", base_url="https://other/v1")
    assert (moved.base_url, moved.api_key) == ("https://other/v1", None)
    text = "llm_config: {base_url: 'https://own'}\nmodels: [{model: openai/a, api_key: own}]"
    assert models(text, llm_config={"base_url": "https://other"})[0].api_key is None
    assert models(TWO, model="high", base_url="https://own/v2")[0].api_key == "own"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("{model: a/b, reasoning: high}", r"unknown key 'models\[0\].reasoning'. Did you mean 'reasoning_effort'"),
        ("{model: a/b, samples: 2}", "top level"),
        ("a/b, {model: a/c, reasoning_effort: hihg}", r"models\[1\].reasoning_effort cannot be 'hihg'"),
        ("{model: a/b, api: completions}", "The choices are: chat, responses"),
        ("{model: a/b, temperature: 3}", "from 0 to 2"),
        ("{model: a/b, base_url: localhost}", "must start with http"),
        ("{model: a/b, extra_body: [1]}", "must hold `key: value` pairs"),
        ("{model: a/b, extra_body: {stream: true}}", "cannot hold 'stream'"),
        ("{model: a/b, extra_body: {max_tokens: 5}}", "Give it as max_tokens"),
        ("{model: a/b, extra_body: {a: [.nan]}}", "JSON cannot hold"),
        ("{model: a/b, name: ' '}", "one line of text"),
        ("{model: a/b, model_name: c}", "names two models"),
        ("{model: b}", "PROVIDER/NAME"),
        ("{name: b}", "names no model"),
        ("[a/b]", "must be PROVIDER/NAME or"),
        ("{model: a/b, name: x}, {model: a/c, name: x}", "2 entries of models are called 'x'"),
        ("a/b, {model: a/b, temperature: 1}", "Give each a `name`"),
    ],
)
def test_a_bad_entry_is_refused_with_the_file_and_the_fix(models, entries, message):
    with pytest.raises(ConfigError, match=f"c.yaml: .*{message}"):
        models(f"models: [{entries}]")
