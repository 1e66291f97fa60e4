"""A Hugging Face model, run in this process by transformers."""

import importlib.util
import os
import re
import threading
from pathlib import Path
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError, ProviderError
from mcpflow.providers.connection import Connection, refuse_other_apis
from mcpflow.providers.protocol import Reply, Request
from mcpflow.providers.threads import in_thread, load_in_thread

# torch has one random state for the process, so two models that sample at once would spoil each other's seed.
_GENERATING = threading.Lock()

_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja")
_STOP_TOKENS = 64
_PENALTIES = ("repetition_penalty", "no_repeat_ngram_size", "num_beams")
_CUTS = ("top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")
_SETS_APART = re.compile(r"think|thought|reason|answer|solution|response|channel|message|<\|(start|end)\|>", re.I)


class HFConnection(Connection):
    uses_seed = True
    max_concurrency = 1

    def __init__(self, settings: LLMConfig) -> None:
        super().__init__(settings)
        refuse_other_apis(settings)
        if missing := [name for name in ("torch", "transformers") if importlib.util.find_spec(name) is None]:
            raise ConfigError(
                f"{settings.label} runs in this process, which needs {' and '.join(missing)}. "
                "Install mcpflow with its `hf` extra: pip install '.[hf]'"
            )
        self._source = os.path.expanduser(settings.model_name or "")
        self.revision = _contents(Path(self._source))
        self._options = dict(settings.extra_body or {})
        self._template_options = self._options.pop("chat_template_kwargs", None) or {}
        if not isinstance(self._template_options, dict):
            raise ConfigError(f"{settings.label}: extra_body.chat_template_kwargs must hold `key: value` pairs.")
        if settings.reasoning_effort:
            self._template_options = {**self._template_options, "reasoning_effort": settings.reasoning_effort}
        self._stops = self._options.pop("stop_strings", [])
        self._tokenizer: Any = None
        self._model: Any = None

    async def is_greedy(self) -> bool:
        if self.settings.temperature == 0:
            return True
        defaults = await load_in_thread(self._generation_config)
        sampling = self._sampling(defaults)
        return not sampling["do_sample"] or sampling["top_k"] == 1

    async def open(self) -> None:
        try:
            await load_in_thread(self._load)
        except Exception as problem:
            raise ProviderError(
                f"{self.settings.label} cannot be loaded. Give the name of a text generation model on Hugging Face, "
                f"or a folder that holds one; a gated model needs HF_TOKEN. {type(problem).__name__}: {problem}",
                fatal=True,
            ) from None
        unknown = [name for name in self._options if not hasattr(self._model.generation_config, name)]
        unknown += [name for name in self._template_options if name not in str(self._tokenizer.chat_template)]
        if unknown:
            raise ProviderError(
                f"{self.settings.label}: {unknown[0]!r} is a setting neither of transformers' generation nor of the "
                "model's chat template, so it would do nothing. Remove it.",
                fatal=True,
            )

    async def complete(self, request: Request) -> Reply:
        if request.tools:
            raise ProviderError(
                f"{self.settings.label}: the hf provider cannot call tools. "
                "Serve the model with llama-server or vLLM, and use the openai provider.",
                fatal=True,
            )
        abandoned = threading.Event()
        try:
            return await in_thread(lambda: self._generate(request, abandoned))
        finally:
            abandoned.set()

    async def close(self) -> None:
        def release() -> None:
            with _GENERATING:  # torch aborts a process that exits in the middle of a step
                self._model = self._tokenizer = None

        await in_thread(release)

    def _generation_config(self) -> Any:
        from transformers import GenerationConfig

        try:
            return GenerationConfig.from_pretrained(self._source)
        except OSError:  # a model without one decodes greedily
            return GenerationConfig()

    def _load(self) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        device = torch.accelerator.current_accelerator(check_available=True)
        self._tokenizer = AutoTokenizer.from_pretrained(self._source, trust_remote_code=False)
        self._model = AutoModelForCausalLM.from_pretrained(
            self._source,
            trust_remote_code=False,
            dtype="auto" if device else torch.float32,  # half precision is slow on most CPUs
        ).to(device or "cpu")
        # Looked for in the text, since transformers' own search fails with some tokenizers.
        stops = self._stops or self._model.generation_config.stop_strings or []
        self._stops = [stops] if isinstance(stops, str) else list(stops)
        self._model.generation_config.stop_strings = None

    def _generate(self, request: Request, abandoned: threading.Event) -> Reply:
        import torch

        def stop(tokens: Any, scores: Any, **_: Any) -> Any:
            tail = self._tokenizer.decode(tokens[0, length:][-_STOP_TOKENS:]) if self._stops else ""
            is_over = abandoned.is_set() or any(one in tail for one in self._stops)
            return torch.full(tokens.shape[:1], is_over, device=tokens.device)

        with _GENERATING:
            prompt = self._encode(request).to(self._model.device)
            length = prompt["input_ids"].shape[1]
            defaults, room = self._model.generation_config, self._room_after(length, request.settings.max_tokens)
            sent = {"max_new_tokens": room, **self._sampling(defaults)}
            ends = self._ends(sent.get("eos_token_id", defaults.eos_token_id))
            if request.seed is not None:
                torch.manual_seed(request.seed)
            output = self._model.generate(
                input_ids=prompt["input_ids"],
                attention_mask=prompt["attention_mask"],
                stopping_criteria=[stop],
                **{"pad_token_id": self._tokenizer.eos_token_id, **sent, "eos_token_id": ends or None},
            )[0, length:].tolist()
            text, stopped = self._decode(output, ends)
            return Reply(
                text,
                truncated=len(output) >= room and output[-1] not in ends and not stopped,
                input_tokens=length,
                output_tokens=len(output),
                settings_sent={"model": self.settings.model_name, **sent, **self._template_options},
                model=self.settings.model_name or "",
                fingerprint=getattr(self._model.config, "_commit_hash", None) or "",
            )

    def _ends(self, configured: int | list[int] | None) -> list[int]:
        """A fine-tuned checkpoint often names the end of a turn only in its tokenizer."""
        ends = [*(configured if isinstance(configured, list) else [configured]), self._tokenizer.eos_token_id]
        return [end for end in dict.fromkeys(ends) if end is not None]

    def _decode(self, output: list[int], ends: list[int]) -> tuple[str, bool]:
        """The text, and whether a stop string ended it. Special tokens stay, since they set the thinking apart."""
        tokens = output[:-1] if output[-1] in ends else output
        text: str = self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        found = [text.index(stop) for stop in self._stops if stop in text]
        text = text[: min(found, default=None)]
        for special in self._tokenizer.all_special_tokens:
            if not _SETS_APART.search(special):
                text = text.replace(special, "")
        return text, bool(found)

    def _encode(self, request: Request) -> Any:
        from jinja2 import TemplateError

        whole = "\n\n".join(message.text for message in request.messages)
        if not self._tokenizer.chat_template:
            return self._tokenizer(whole + "\n\n", return_tensors="pt")
        options = {"add_generation_prompt": True, "return_dict": True, "return_tensors": "pt"}
        options |= self._template_options
        chat = [{"role": message.role, "content": message.text} for message in request.messages]
        try:
            return self._tokenizer.apply_chat_template(chat, **options)
        except TemplateError:  # some templates refuse a system message
            return self._tokenizer.apply_chat_template([{"role": "user", "content": whole}], **options)

    def _room_after(self, length: int, limit: int) -> int:
        context: int | None = getattr(self._model.config, "max_position_embeddings", None)
        if context is not None and length >= context:
            raise ProviderError(
                f"{self.settings.label}: the prompt has {length} tokens, and the model reads at most {context}. "
                "Choose a shorter prompt variant, or another model."
            )
        return min(limit, context - length) if context else limit

    def _sampling(self, defaults: Any) -> dict[str, Any]:
        """All that decides the sampling, spelled out, so that the results say it."""
        temperature = self.settings.temperature
        if temperature is None:
            temperature = (defaults.temperature or 1.0) if self._options.get("do_sample", defaults.do_sample) else 0
        own = defaults.to_diff_dict()
        sampling = {name: own[name] for name in _PENALTIES if own.get(name) is not None}
        if temperature:
            # Left alone, transformers would keep only the 50 likeliest tokens.
            sampling |= {"temperature": temperature, "top_k": 0}
            sampling |= {name: own[name] for name in _CUTS if own.get(name) is not None}
        return {"do_sample": bool(temperature), **sampling, **self._options}


def _contents(folder: Path) -> str:
    """Tells a checkpoint from the next one that training writes into the same folder. Empty for a name on the hub."""
    try:
        files = {file.name: file.stat() for file in folder.iterdir() if file.suffix in _MODEL_FILES}
    except OSError:
        return ""
    return repr(sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items()))
