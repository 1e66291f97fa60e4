"""What the hf provider does before it loads a model. tests/live runs a real one."""

import importlib.machinery
import sys
import types

import pytest
from support.asking import ask

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.providers.hf import HFConnection


def test_without_its_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ConfigError, match=r"transformers.*pip install .*\[hf\]"):
        ask(LLMConfig(provider="hf", model_name="any/model"))


def test_a_new_checkpoint_in_the_same_folder_is_another_model(tmp_path, monkeypatch):
    for name in ("torch", "transformers"):
        monkeypatch.setitem(
            sys.modules, name, types.SimpleNamespace(__spec__=importlib.machinery.ModuleSpec(name, None))
        )

    def revision_after(name, content):
        (tmp_path / name).write_text(content)
        return HFConnection(LLMConfig(provider="hf", model_name=str(tmp_path))).revision

    first = revision_after("model.safetensors", "weights")
    assert revision_after("notes.md", "not part of the model") == first
    assert revision_after("model.safetensors", "better weights") != first
