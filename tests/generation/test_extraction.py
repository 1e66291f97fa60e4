import pytest
from support.tools import Sample

from mcpflow.source.extraction import MAX_REPLY_CHARS

RIGHT = "def add(a, b):\n    return a + b\n"
DRAFT = "def add(a, b):\n    return a - b\n"


def fenced(code, tag="python"):
    return f"```{tag}\n{code}```\n"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    files = {"mcp_server/tools/far.py": "def far(a):\n    return a\n"}
    sample = Sample(tmp_path_factory.mktemp("p"), f"{RIGHT}\ndef neg(a):\n    return -a\n", "add neg", files=files)
    sample.tools["far"] = sample.tool("far", "far", "mcp_server/tools/far.py")
    return sample


@pytest.mark.parametrize(
    "reply",
    [
        RIGHT,
        *(fenced(RIGHT, tag) for tag in ("", "py", "Python3", "python title='add.py'", " python")),
        fenced(RIGHT).replace("```", "~~~"),
        fenced(RIGHT).replace("```", "````"),
        "\ufeff" + fenced(RIGHT).replace("\n", "\r\n"),
        f"Here it is: {fenced(RIGHT)}",
        f"```python\n{RIGHT.rstrip()}```\nDone.",
        f"```python\n{RIGHT}",
        f"{RIGHT}```\n",
        f"Sure, here is the function.\n\n{RIGHT}\nThis adds `a` and `b`, and that's all.\n",
        f"Here you are:\n{RIGHT}\n**Notes**\n- simple\n",
        f"python\n{RIGHT}\nDone",
        f"```python\n{RIGHT}\nthat is all there is to it.",
        f"代码如下：\n{RIGHT}\n这个函数返回两数之和。",
        f"<code>\n{RIGHT}</code>",
        "1. Write it:\n\n   ```python\n   def add(a, b):\n       return a + b\n   ```\n",
        fenced("    def add(a, b):\n        return a + b\n"),
        fenced("uv sync\n", "bash") + fenced(RIGHT) + fenced('{"a": 1}\n', "json"),
        fenced("$ python add.py\n", "") + fenced(RIGHT),
        f"<think>\n{fenced(DRAFT)}</think>\n{fenced(RIGHT)}",
        f"<think>\n```python\n{DRAFT}</think>{RIGHT}",
        f"Let me try.\n{fenced(DRAFT)}No.</think>\n{RIGHT}",
        f"{DRAFT}</think>\n{fenced(RIGHT)}",
        f"{fenced(DRAFT)}That was wrong. Corrected:\n{fenced(RIGHT)}",
        fenced(RIGHT) + "Its signature:\n" + fenced("def add(a, b): ...\n"),
        fenced(RIGHT) + "Its signature:\n" + fenced("def add(a, b) -> int\n"),
        fenced(RIGHT) + fenced("@mcp.tool\ndef add(a, b):\n    return str(things.add(a, b))\n"),
        fenced(RIGHT) + fenced("import math\nadd(1, 2)\n"),
        fenced(f"{RIGHT}\n# Example\nprint(add(1, 2))\nx = 3\nresult = add(x, 4)\nassert result == 7\n"),
        fenced(f"{RIGHT}\nwrite_sample_data()\nadd(1, 2)\n"),
        fenced(f"import asyncio\n{RIGHT}\nasync def main():\n    add(1, 2)\n\nasyncio.run(main())\n"),
        fenced(f"import pytest\n{RIGHT}\n@pytest.mark.slow\ndef test_add():\n    assert add(1, 1) == 2\n"),
        fenced(f"{RIGHT}\nif __name__ == '__main__':\n    run()\n"),
        fenced(f"{RIGHT}\nmcp.tool()(add)\nmcp.run()\n"),
        fenced(f"def neg(a):\n    return 0\n\n{RIGHT}\ndef far(a):\n    return 0\n"),
    ],
)
def test_the_tool_is_found_and_nothing_else_is_kept(sample, reply):
    assert sample.extract("add", reply) == RIGHT


@pytest.mark.parametrize(
    "code",
    [
        "import math\n\nK = 1  # why\n\ndef _half(x):\n    return x / 2\n\ndef add(a, b):\n    return _half(a) + K\n",
        'def add(a, b):\n    """Add.\n\n    ```python\n    add(1, 2)\n    ```\n    """\n    return a + b\n',
        'def add(a, b):\n    return """\n```\n</think>\n"""\n',
        'def add(a, b):\n    return a.split("</think>")\n',
        "def far(a):\n    return a\n\ndef add(a, b):\n    return far(a) + b\n",
        f"{RIGHT}\n\n# TOOL_METADATA: {{}}\n",
        "def plus(a, b):\n    return a + b\n",
        "def add(a, b)\n    return a + b\n",
        "def add(a, b):\n    c = a + b\nreturn c +\n",
    ],
)
@pytest.mark.parametrize("form", ["{}", "Here:\n```python\n{}```\nDone."])
def test_code_comes_out_as_it_was_written(sample, code, form):
    assert sample.extract("add", form.format(code)) == code


def test_helpers_are_taken_from_other_blocks_when_the_tool_needs_them(sample):
    tool = "def add(a, b):\n    return _sum(a, b)\n"
    reply = fenced("import math\nimport os\n") + fenced(tool) + fenced("def _sum(*v):\n    return math.fsum(v)\n")
    assert sample.extract("add", reply) == f"import math\n\ndef _sum(*v):\n    return math.fsum(v)\n\n{tool}"


def test_a_usage_block_does_not_supply_a_forgotten_import(sample):
    tool = "def add(a, b):\n    return math.fsum([a, b])\n"
    assert sample.extract("add", fenced(tool) + fenced("import math\nprint(add(math.pi, 1))\n")) == tool


def test_a_stub_does_not_hide_the_syntax_error_of_the_answer(sample):
    broken = "def add(a, b):\n    return (a + b\n"
    assert sample.extract("add", fenced("def add(a, b): ...\n") + fenced(broken)) == broken


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I can't help with that.",
        fenced("ls\n", "bash"),
        f"<think>\n{fenced(RIGHT)}and then",
        f"<think>{fenced(RIGHT)}</think>No.",
        pytest.param(RIGHT + " " * MAX_REPLY_CHARS, id="too long"),
    ],
)
def test_a_reply_without_an_answer_gives_no_code(sample, reply):
    assert sample.extract("add", reply) == ""
