"""The hf provider with checkpoints of a few kB, whose weights are set so that each token decides the next."""

import pytest
from support.asking import ask, failure

from mcpflow.config import LLMConfig

pytestmark = pytest.mark.live

START, TEXT_END, TURN_END, ANSWER, MORE, THOUGHT_END, FIRST_WORD = range(7)
VOCABULARY = ["?", "<|endoftext|>", "<|im_end|>", "answer", " more", "</think>", *(f"w{n} " for n in range(120))]


@pytest.fixture
def checkpoint(tmp_path):
    def checkpoint(successors, generation, **settings):
        import tokenizers
        import torch
        import transformers

        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(VOCABULARY)}, "?"))
        words.decoder = tokenizers.decoders.Fuse()
        special = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "additional_special_tokens": ["</think>"]}
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template="?", **special)
        tokenizer.save_pretrained(tmp_path)
        shape = {"hidden_size": 128, "intermediate_size": 1, "num_hidden_layers": 1, "num_attention_heads": 1}
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(VOCABULARY), **shape))
        scores = torch.zeros(len(VOCABULARY), 128)
        for token, successor in successors.items():
            scores[successor, token] = 9
        if not successors:
            scores[FIRST_WORD:] = torch.linspace(2, 2.001, 120).unsqueeze(1)
        state = {name: value * ("layers" not in name) for name, value in model.state_dict().items()}
        state |= {"model.embed_tokens.weight": torch.eye(len(VOCABULARY), 128), "lm_head.weight": scores}
        model.load_state_dict(state)
        model.generation_config = transformers.GenerationConfig(**generation)
        model.save_pretrained(tmp_path)
        return LLMConfig(provider="hf", model_name=str(tmp_path), **{"max_tokens": 9, **settings})

    return checkpoint


@pytest.mark.parametrize(
    ("successors", "generation", "text"),
    [
        ({START: ANSWER, ANSWER: TURN_END, TURN_END: MORE, MORE: MORE}, {"eos_token_id": TEXT_END}, "answer"),
        ({START: ANSWER, ANSWER: TEXT_END}, {"eos_token_id": TEXT_END}, "answer"),
        ({START: ANSWER, ANSWER: MORE, MORE: MORE}, {"stop_strings": [" more"]}, "answer"),
        ({START: THOUGHT_END, THOUGHT_END: ANSWER, ANSWER: TURN_END}, {}, "</think>answer"),
    ],
)
def test_a_reply_ends_wherever_the_checkpoint_says(checkpoint, successors, generation, text):
    reply = ask(checkpoint(successors, generation)).reply
    assert (reply.text, reply.truncated) == (text, False)


@pytest.mark.parametrize(
    ("generation", "extra_body", "top_k"),
    [({}, None, 0), ({"do_sample": True, "top_k": 9}, None, 9), ({}, {"top_k": 5}, 5)],
)
def test_sampling_is_cut_only_as_the_checkpoint_or_the_user_says(checkpoint, generation, extra_body, top_k):
    reply = ask(checkpoint({}, generation, temperature=1, max_tokens=200, extra_body=extra_body)).reply
    used = len(set(reply.text.split()))
    assert (reply.settings_sent["top_k"], reply.truncated) == (top_k, True)
    assert used == top_k if top_k else used > 50


@pytest.mark.parametrize("settings", [{"reasoning_effort": "high"}, {"extra_body": {"topk": 5}}])
def test_a_setting_that_would_do_nothing_is_refused(checkpoint, settings):
    assert "would do nothing" in str(failure(checkpoint({}, {}, **settings)))
