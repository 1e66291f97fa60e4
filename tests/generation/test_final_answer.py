"""The answer is what the model offers as final, however it is wrapped."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tools import Sample

from mcpflow.source.answer import without_thinking

RIGHT = "def add(a, b):\n    return a + b\n"
DRAFT = "def add(a, b):\n    return a - b\n"
ANSWERS = [
    RIGHT,
    "import math\n\nK = 1  # why\n\ndef _half(x):\n    return x / 2\n\ndef add(a, b):\n    return _half(math.e * K)\n",
    "try:\n    from math import fsum\nexcept ImportError:\n    fsum = sum\n\ndef add(a, b):\n    return fsum([a, b])\n",
    'async def add(\n    a,\n    b,\n):\n    """Add.\n\n    It\'s a sum.\n    """\n    return a + b\n',
    'def add(a, b):\n    # drop all before </think>\n    return a.split("</think>")[-1] + \'<answer>\' + "<|end|>"\n',
    'def add(a, b):\n    """Strip\n    <think>\n    and\n    </think>\n    """\n    return a[b]\n',
]
THOUGHTS = [
    "{answer}",
    *(f"<{tag}>\n{{thought}}\n</{tag}>\n\n{{answer}}" for tag in ("think", "thinking", "reasoning", "seed:think")),
    "<think>{thought}</think>{answer}",
    "{thought}\n</think>\n{answer}",
    "{thought}</think>{answer}",
    "Let me see.\n<think>\n{thought}\n</think>\n{answer}",
    "<think>{thought}</think>\n<think>{thought}</think>\n{answer}",
    "{answer}\n<reasoning>\n{thought}\n</reasoning>",
    "[THINK]{thought}[/THINK]{answer}",
    "◁think▷{thought}◁/think▷{answer}",
    "<|begin_of_thought|>\n{thought}\n<|end_of_thought|>\n{answer}",
    "<|START_THINKING|>{thought}<|END_THINKING|>{answer}",
    "<|channel>thought\n{thought}<channel|>{answer}",
    "Thinking...\n{thought}\n...done thinking.\n\n{answer}",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{answer}",
    "analysisWe need a sum.\n{thought}assistantfinal{answer}",
]
MUSINGS = [
    "It's a sum.",
    "Maybe:\n{draft}No, that's wrong.",
    "Maybe:\n```python\n{draft}```\nNo.",
    "```python\n{draft}",
    'Say "hi, and start:\ndef add(a, b):\n    """Add',
    "I'll use <answer> tags:\n<answer>\n{draft}</answer>\nHm.",
]
TAGS = [
    "{}",
    "<answer>{}</answer>",
    "<answer>\n{}\n</answer>",
    "<solution>\n{}",
    "<|begin_of_solution|>\n{}\n<|end_of_solution|>",
]
FENCES = [
    "{}",
    "```python\n{}\n```",
    "```\n{}\n```",
    "~~~py\n{}\n~~~",
    "````python\n{}\n```",
    "```python\n{}\n`````",
    "```python\n{}```",
    "```python\n{}",
    "Here it is: ```python\n{}\n```",
    "````markdown\n```python\n{}\n```\n````",
    "[PYTHON]\n{}\n[/PYTHON]",
    "<code>{}</code>",
    "<pre><code>\n{}\n</code></pre>",
    ("1. Write it:\n\n", "   "),
    ("", "> "),
]
BEFORE = [
    "",
    "Sure, here's the code:\n\n",
    "```bash\nuv sync\n```\n",
    "A plan:\n    `````python\n    # 1. sum\n    ```\n\nThe code:\n\n",
    f"```python\n{DRAFT}```\nSorry, that subtracts. Corrected:\n",
    f"{DRAFT}\nWait, that is wrong. Again:\n\n",
]
AFTER = [
    "",
    "\n\nIt gives the sum, and that's all.",
    "\n\nUse it so:\n```python\nimport os\nprint(add(1, 2))\n```\n```\n3\n```",
    "\n\nExample:\n```python\n>>> add(1, 2)\n3\n```",
    "\n\nIt ignores `<think>` and the </think> tag.",
]
ENDS = ["", "\n", "<|im_end|>", "<|return|>", "</s>"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("p"), RIGHT, "add")


@st.composite
def wrappings(draw):
    """A function of the answer's code and a draft's, which gives a reply."""
    lists = (THOUGHTS, MUSINGS, TAGS, FENCES, BEFORE, AFTER, ENDS, ["\n", "\r\n"])
    thought, musing, tag, fence, before, after, end, newline = (draw(st.sampled_from(one)) for one in lists)

    def wrap(code, draft):
        if isinstance(fence, tuple):
            shown = fence[0] + textwrap.indent(f"```python\n{code}```", fence[1], lambda _: True)
        else:
            shown = fence.format(code.rstrip())
        answer = tag.format(before + shown + after)
        return (thought.format(thought=musing.format(draft=draft), answer=answer) + end).replace("\n", newline)

    return wrap


@settings(max_examples=600)
@given(wrap=wrappings(), code=st.sampled_from(ANSWERS))
def test_an_answer_comes_out_whole_from_any_combination_of_wrappings(sample, wrap, code):
    assert sample.extract("add", wrap(code, DRAFT)) == code, wrap(code, DRAFT)


@settings(max_examples=200)
@given(wrap=wrappings(), code=st.sampled_from(["def add(a, b):\n    return (a *\n", "def add(a, b):\n    return 0\n"]))
def test_a_right_draft_never_stands_in_for_a_wrong_or_broken_answer(sample, wrap, code):
    taken = sample.extract("add", wrap(code, RIGHT))
    assert code.strip() in taken, wrap(code, RIGHT)
    assert "a + b" not in taken


@pytest.mark.parametrize("form", [one for one in THOUGHTS if "{thought}" in one])
def test_thinking_alone_is_no_answer(sample, form):
    thought = f"```python\n{RIGHT}```\nHm."
    assert sample.extract("add", form.format(thought=thought, answer="I give up.")) == ""
    if not form.startswith("{thought}"):  # it was opened, and never closed
        assert sample.extract("add", form.partition("{thought}")[0].format(answer="") + thought) == ""


@pytest.mark.parametrize(
    "helper",
    [
        "import operator\n\ndef _sum(a, b):\n    return operator.add(a, b)\n",
        "def _sum(a, b):\n    seen = set()\n    seen.add(a)\n    return a + b\n",
        "import math\n\ndef _sum(a, b):\n    return add(b, a) if a > b else math.fsum([a, b])\n",
        "import operator\n\n_sum = operator.add\n",
    ],
)
@pytest.mark.parametrize("form", ["```python\n{}```\nThen the tool:\n```python\n{}```", "{}\nThen the tool:\n\n{}"])
def test_a_helper_in_another_block_is_no_usage_example(sample, helper, form):
    tool = "def add(a, b):\n    return _sum(a, b)\n"
    assert sample.extract("add", form.format(helper, tool)) == f"{helper}\n{tool}"


@pytest.mark.parametrize(
    "later",
    ["def add(a, b):\n    ... as above\n```", "def add(a, b):\n    return a +", "def add(a, b):\n    return a"],
)
def test_a_sketch_or_a_repetition_that_breaks_off_is_no_new_answer(sample, later):
    assert sample.extract("add", f"```python\n{RIGHT}```\nOnce more:\n```python\n{later}") == RIGHT


def test_an_answer_in_words_or_json_loses_only_its_thinking():
    answer = '{"text": "a </think> b", "html": "<code>"}'
    assert {without_thinking(form.format(thought="Hm.", answer=answer)) for form in THOUGHTS} == {
        answer,
        f"Let me see.\n\n{answer}",
    }
