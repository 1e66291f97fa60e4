"""Whatever a reply holds, extraction and splicing do not crash, and the rest of the module stays as it was."""

import ast
import contextlib
import symtable
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tools import MODULE, Sample

from mcpflow.source.code import Code, reindent
from mcpflow.source.scopes import names_of
from mcpflow.source.splicing import SpliceError, splice

SOURCE = """\
import math
A = 1
B = [2]

def helper(x):
    return x + A

def plain(x):
    return 'hidden'

class Box:
    def method(self, x):
        return 'hidden'

def register():
    C = 3
    def closure(x):
        return 'hidden'
    return closure, lambda: (C, helper(1), len(B), math.floor(2.5), A)
"""

FRAGMENTS = [
    *("```", "```python\n", "~~~\n", "<think>", "</think>", "\n", "\r\n", "    ", "\t", "\\", "\0", "\ud800", "é", "#"),
    *("'", '"""', "f'", "f'{", "{", "}", "(", ")", "[", ":", ";", "@", "=", "def ", "class ", "type ", "lambda "),
    *("def plain(x):", "def method(self, x):", "def closure(x):", "class Box:", "def register():", " return x", "A"),
    *("import math", "from x import *", "global A", "nonlocal C", "@mcp.tool\n", "plain(1)", "Some prose."),
]
names = st.sampled_from(["A", "B", "C", "helper", "math", "len", "own"])
bindings = st.sampled_from(
    [
        "{0} = {1}",
        "{0}: int = {1}",
        "({0}, _) = {1}, 0",
        "for {0} in [{1}]: pass",
        "[({0} := {1}) for _ in 'a']",
        "def {0}(): return {1}",
        "class {0}: value = {1}",
        "import string as {0}",
        "from string import digits as {0}",
        "match {1}:\n    case {0}: pass",
        "def _set():\n    global {0}\n    {0} = {1}\n{0} = 99\n_set()",
    ]
)
statements = st.builds(lambda form, name, value: (name, form.format(name, value)), bindings, names, st.integers(10, 19))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("p"), SOURCE, "plain method closure")


def is_within(lines, other):
    rest = iter(other)
    return all(line in rest for line in lines)


@pytest.mark.portable
@given(reply=st.text() | st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join), data=st.data())
def test_any_reply_is_spliced_or_refused(sample, reply, data):
    name = data.draw(st.sampled_from(list(sample.tools)))
    reply += data.draw(st.sampled_from(["", f"\ndef {name}(x):\n    return x\n"]))
    for code in (sample.extract(name, reply), reply):
        with contextlib.suppress(SpliceError):
            text = splice(sample.project, [(sample.tools[name], code)])[MODULE].decode()
            source, lines = sample.tools[name].source, SOURCE.splitlines()
            assert is_within(lines[: source.first_line - 1] + lines[source.last_line :], text.split("\n"))
            assert text.count("'hidden'") == 2


@given(own=st.lists(st.lists(statements, min_size=1, max_size=3), min_size=3, max_size=3))
def test_each_candidate_sees_what_it_would_see_alone(sample, own):
    replies, expected = {}, []
    for name, bound in zip(sample.tools, own, strict=True):
        shown = ", ".join(
            f"getattr({one}, 'value', {one}() if type({one}) is type(lambda: 0) else {one})" for one, _ in bound
        )
        replies[name] = "\n".join([*(text for _, text in bound), f"def {name}(*_):\n    return [{shown}]"])
        exec(replies[name], alone := {})
        expected.append(alone[name]())
    module = sample.run(**replies)
    closure, others = module.register()
    assert [module.plain(), module.Box().method(), closure()] == expected
    assert others() == (3, 2, 1, 2, 1)


@given(
    text=st.text(alphabet=" \t\n#a'\\{}"), prefix=st.sampled_from(["", "r", "f"]), indent=st.sampled_from(["  ", "\t"])
)
def test_indenting_never_changes_a_string(text, prefix, indent):
    code = f'value = {prefix}"""{text.replace("{", "{{").replace("}", "}}").replace(chr(92), chr(92) * 2)}"""'
    moved = reindent(code, add=indent)
    assert ast.dump(ast.parse(f"if 1:\n{moved}").body[0].body[0]) == ast.dump(ast.parse(code).body[0])
    assert reindent(moved, remove=indent) == code


def compiler_globals(table):
    found = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return found.union(*map(compiler_globals, table.get_children()))


@pytest.mark.portable
@pytest.mark.parametrize("name", ["functools.py", "string.py", "asyncio/timeouts.py", "tomllib/_parser.py"])
def test_names_agree_with_the_compiler_on_the_standard_library(name):
    text = Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8").replace("from __future__", "from past")
    found = names_of(Code(text).tree.body)
    written = {one.name for one in found.mentions if not isinstance(one.node, ast.Constant)}
    assert written == compiler_globals(symtable.symtable(text, name, "exec")) - {
        "__class__",
        "__conditional_annotations__",
    }
