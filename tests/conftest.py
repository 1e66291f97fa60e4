import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
for variable in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_"))]:
    del os.environ[variable]

# Built environments are kept between test runs: they are keyed by their requirements, and slow to make.
ENVIRONMENTS = Path(os.environ.get("MCPFLOW_TEST_ENVIRONMENTS") or Path(tempfile.gettempdir(), "mcpflow-test-envs"))


@pytest.fixture(scope="session", autouse=True)
def cache_root(tmp_path_factory):
    """A cache folder for this test run, so that the user's own is never touched."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    root.mkdir(exist_ok=True)
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    try:
        (root / "environments").symlink_to(ENVIRONMENTS)
    except FileExistsError:
        assert (root / "environments").is_symlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MCPFLOW_CACHE_DIR", str(root))
        yield root


@pytest.fixture(autouse=True)
def reply_cache(tmp_path_factory, monkeypatch):
    """No test meets the saved replies of another."""
    folder = tmp_path_factory.mktemp("replies")
    monkeypatch.setenv("MCPFLOW_REPLY_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(scope="session")
def executors():
    kept = {}
    yield kept
    for executor in kept.values():
        executor.close()


@pytest.fixture
def warm(executors, monkeypatch):
    """Evaluators share their workers with those of other tests, which spares each the import of FastMCP."""
    from mcpflow.execution.executor import Executor

    def shared(config):
        e2e = config.e2e_config
        key = config.sandbox, e2e.execution_timeout, e2e.runner, e2e.warm_workers, config.seed
        key += (config.save_intermediate_results,)
        if key not in executors:
            executors[key] = Executor(config)
        kept = executors[key]
        return SimpleNamespace(runtime=kept.runtime, require_containment=kept.require_containment, close=lambda: None)

    monkeypatch.setattr("mcpflow.pipeline.judge.Executor", shared)
