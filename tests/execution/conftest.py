import pytest
from support.running import config

from mcpflow.execution.executor import Executor


@pytest.fixture(scope="session")
def executor():
    """Shared, so that FastMCP is imported once for all these tests."""
    with Executor(config()) as shared:
        yield shared
