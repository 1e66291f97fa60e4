"""A real model on loopback, for the tests marked `live`."""

import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from attrs import frozen

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
START_SECONDS = 600


@frozen
class LlamaServer:
    url: str
    """The base URL, for the `openai` and the `anthropic` provider alike."""
    key: str
    model: str = "smollm2"

    def llm_config(self, provider="openai", **changes):
        """The `llm_config` section that reaches this server."""
        reach = {"provider": provider, "model_name": self.model, "base_url": self.url, "api_key": self.key}
        return reach | {"temperature": 0, "max_tokens": 512, "timeout": 3600, "concurrency": 1} | changes


@pytest.fixture(scope="session")
def live_model():
    return MODEL


@pytest.fixture(scope="session")
def model_file():
    """The model as a GGUF file, made once and kept between test runs."""
    import platformdirs

    folder = Path(os.environ.get("MCPFLOW_LIVE_CACHE") or platformdirs.user_cache_path("mcpflow-live-tests"))
    file = folder / f"{MODEL.partition('/')[2]}-q8_0.gguf"
    if not file.exists():
        from huggingface_hub import snapshot_download
        from support.gguf_model import convert

        folder.mkdir(parents=True, exist_ok=True)
        convert(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])), file)
    return file


@pytest.fixture(scope="session")
def llama_server(request, tmp_path_factory):
    program = shutil.which(os.environ.get("MCPFLOW_LLAMA_SERVER") or "llama-server")
    if program is None:
        pytest.fail("llama-server is not on the PATH. Install llama.cpp, or set MCPFLOW_LLAMA_SERVER.", pytrace=False)
    file = request.getfixturevalue("model_file")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = LlamaServer(f"http://127.0.0.1:{port}/v1", f"sk-{secrets.token_hex(12)}")
    command = [program, "-m", file, "--alias", server.model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--api-key", server.key, "-c", "8192", "-np", "1"]
    command += ["-fa", "off", "-ctk", "f32", "-ctv", "f32"]  # half precision is slow on most CPUs
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            _wait_until_healthy(process, f"http://127.0.0.1:{port}/health", log)
            yield server
        finally:
            process.kill()


def _wait_until_healthy(process, url, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(url, timeout=10).close()
            return
        except OSError:
            time.sleep(0.5)
    pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')[-3000:]}", pytrace=False)
