"""A Hugging Face model, run in this process by transformers."""

import importlib.util
import os
import threading
from pathlib import Path
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError, ProviderError
from mcpflow.providers.connection import Connection
from mcpflow.providers.protocol import Reply, Request
from mcpflow.providers.threads import in_thread, load_in_thread

# torch has one random state for the process, so two models that sample at once would spoil each other's seed.
_GENERATING = threading.Lock()

_MODEL_FILES = (".safetensors", ".bin", ".json", ".jinja")


class HFConnection(Connection):
    uses_seed = True
    max_concurrency = 1

    def __init__(self, settings: LLMConfig) -> None:
        super().__init__(settings)
        if missing := [name for name in ("torch", "transformers") if importlib.util.find_spec(name) is None]:
            raise ConfigError(
                f"{settings.label} runs in this process, which needs {' and '.join(missing)}. "
                "Install mcpflow with its `hf` extra: pip install '.[hf]'"
            )
        self._source = os.path.expanduser(settings.model_name or "")
        self.revision = _contents(Path(self._source))
        self._tokenizer: Any = None
        self._model: Any = None

    async def is_greedy(self) -> bool:
        if self.settings.temperature == 0:
            return True
        try:
            defaults = await load_in_thread(self._generation_config)
        except OSError:  # a model without one decodes greedily
            return self.settings.temperature is None
        return defaults.top_k == 1 or (self.settings.temperature is None and not defaults.do_sample)

    async def open(self) -> None:
        try:
            await load_in_thread(self._load)
        except Exception as problem:
            raise ProviderError(
                f"{self.settings.label} cannot be loaded. Give the name of a text generation model on Hugging Face, "
                f"or a folder that holds one; a gated model needs HF_TOKEN. {type(problem).__name__}: {problem}",
                fatal=True,
            ) from None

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

        return GenerationConfig.from_pretrained(self._source)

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

    def _generate(self, request: Request, abandoned: threading.Event) -> Reply:
        import torch

        def stop(tokens: Any, scores: Any, **_: Any) -> Any:
            return torch.full(tokens.shape[:1], abandoned.is_set(), device=tokens.device)

        with _GENERATING:
            prompt = self._encode(request).to(self._model.device)
            length = prompt["input_ids"].shape[1]
            sent = {"max_new_tokens": self._room_after(length, request.settings.max_tokens), **self._sampling()}
            if request.seed is not None:
                torch.manual_seed(request.seed)
            output = self._model.generate(
                input_ids=prompt["input_ids"],
                attention_mask=prompt["attention_mask"],
                stopping_criteria=[stop],
                pad_token_id=self._tokenizer.eos_token_id,
                **sent,
            )[0, length:].tolist()
            ends = self._model.generation_config.eos_token_id
            return Reply(
                self._tokenizer.decode(output, skip_special_tokens=True, clean_up_tokenization_spaces=False),
                truncated=output[-1] not in (ends if isinstance(ends, list) else [ends]),
                input_tokens=length,
                output_tokens=len(output),
                settings_sent={"model": self.settings.model_name, **sent},
            )

    def _encode(self, request: Request) -> Any:
        from jinja2 import TemplateError

        whole = "\n\n".join(message.text for message in request.messages)
        if not self._tokenizer.chat_template:
            return self._tokenizer(whole + "\n\n", return_tensors="pt")
        options = {"add_generation_prompt": True, "return_dict": True, "return_tensors": "pt"}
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

    def _sampling(self) -> dict[str, Any]:
        temperature, defaults = self.settings.temperature, self._model.generation_config
        if temperature is None:
            temperature = (defaults.temperature or 1.0) if defaults.do_sample else 0
        return {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}


def _contents(folder: Path) -> str:
    """Tells a checkpoint from the next one that training writes into the same folder. Empty for a name on the hub."""
    try:
        files = {file.name: file.stat() for file in folder.iterdir() if file.suffix in _MODEL_FILES}
    except OSError:
        return ""
    return repr(sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items()))
