"""Convert a SmolLM2 snapshot to the GGUF file that llama-server reads, with 8-bit weights."""

import json

import gguf
from safetensors import safe_open

EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0

# The GGUF writer's `add_*` method for each key of config.json.
DIMENSIONS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "head_count",
    "num_key_value_heads": "head_count_kv",
    "rms_norm_eps": "layer_norm_rms_eps",
    "rope_theta": "rope_freq_base",
    "bos_token_id": "bos_token_id",
    "eos_token_id": "eos_token_id",
}


def convert(snapshot, target):
    config = _read(snapshot / "config.json")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    partial = target.with_suffix(".part")
    writer = gguf.GGUFWriter(partial, arch="llama")
    for key, method in DIMENSIONS.items():
        getattr(writer, f"add_{method}")(config[key])
    writer.add_rope_dimension_count(head_size)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    _add_tokenizer(writer, snapshot)
    _add_weights(writer, snapshot, config["num_hidden_layers"], head_size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


def _read(path):
    return json.loads(path.read_bytes())


def _add_tokenizer(writer, snapshot):
    tokenizer = _read(snapshot / "tokenizer.json")
    spelling = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(spelling)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([spelling[number] for number in range(len(spelling))])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(snapshot, load_merges=True, special_token_types=()).add_to_gguf(writer, quiet=True)


def _add_weights(writer, snapshot, layers, head_size):
    naming = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, layers)
    with safe_open(snapshot / "model.safetensors", framework="pt") as file:
        for source in file.offset_keys():
            weights = file.get_tensor(source).float().numpy()
            name = naming[source.removesuffix(".weight")] + ".weight"
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                weights = weights[_paired_rows(len(weights), head_size)]
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                writer.add_tensor(name, gguf.quantize(weights, EIGHT_BIT), raw_dtype=EIGHT_BIT)


def _paired_rows(rows, head_size):
    """transformers rotates row i of a head with row i + half. llama.cpp rotates neighbours."""
    half = head_size // 2
    return [head + i + side for head in range(0, rows, head_size) for i in range(half) for side in (0, half)]
