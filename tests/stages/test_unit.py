import pytest
from support.projects import write_project

from mcpflow import Evaluator

SERVER = """
from fastmcp import FastMCP
from tools.prices import gross

mcp = FastMCP("prices")
mcp.tool(gross)
mcp.run(show_banner=False)
"""
TOOL = '''
RATE = 20


def gross(net: int) -> int:
    """Add RATE percent."""
    return net + net * RATE // 100
'''
TESTS = """
import unittest
from unittest.mock import patch

from mcp_server.tools import prices


def test_follows_the_rate():
    with patch.object(prices, "RATE", 50):
        assert prices.gross(100) == 150


def test_that_the_original_fails():
    assert prices.gross(1) == 99


class Plain(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(prices.gross(0), 0)
"""


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    files = {"mcp_server/tools/prices.py": TOOL, "tests/test_prices.py": TESTS, "tests/test_stale.py": "import gone"}
    project = write_project(tmp_path_factory.mktemp("prices"), SERVER, [("gross", {"net": 100})], files=files)
    with Evaluator(project, stages=["unit"]) as evaluator:
        yield lambda body: evaluator.validate("gross", f"def gross(net: int) -> int:\n    {body}").stages["unit"]


def test_only_tests_that_the_original_passes_count(unit):
    result = unit("return net * (100 + RATE) // 100")
    assert (result.status, result.details) == ("passed", {"tests": 2})


def test_a_broken_test_is_named_and_the_model_is_not_told_the_answer(unit):
    result = unit("return net * 120 // 100")
    assert result.status == "failed"
    assert "test_follows_the_rate: assert 120 == 150" in result.message
    assert "150" not in result.feedback


@pytest.mark.parametrize("body", ["import os; os._exit(0)", "import pytest; pytest.skip('not today')"])
def test_a_test_that_does_not_finish_has_not_passed(unit, body):
    assert unit(body).status == "failed"
