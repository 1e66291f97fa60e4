import asyncio
import sys
import typing

import pytest
from support.tools import MODULE, Sample

from mcpflow.errors import DatasetError
from mcpflow.source.splicing import SpliceError, original_source, splice, standalone

SHOP = '''
    """A shop."""
    import functools
    from datetime import datetime

    RATE = 2
    STOCK: dict = {}
    CALLS = []
    sold = 0


    def logged(area):
        def decorate(function):
            @functools.wraps(function)
            def wrapper(*args):
                CALLS.append(area)
                return function(*args)
            return wrapper
        return decorate


    def _scale(n: int) -> int:
        """Apply the rate."""
        return n * RATE


    class Item:
        size = 1

        def weight(self):
            return self.size * RATE


    @logged("shop")
    def price(n):
        # secret remark
        return _scale(n) + 12345
        # trailing remark


    def report(n):
        return datetime(2020, 1, 1).year, _scale(n), round(2.6), pow(2, 2), dict(STOCK), sold, isinstance(n, Item)


    def year():
        return 0


    LATER = 7
'''
UNTOUCHED_REPORT = (2020, 2, 3, 4, {}, 0, False)

CLOSURES = """
    LIMIT = 3

    def register(mcp):
        tickets = {}
        count = 0

        def _next():
            return len(tickets) + 1

        @mcp.tool(name="ticket_open")
        def open_ticket(subject):
            nonlocal count
            count += 1
            tickets[_next()] = subject
            return count

        @mcp.tool
        def overview():
            return dict(tickets), count, _next()
"""

METHODS = '''
    class Station:
        def __init__(self):
            self.samples = []

        def _clean(self, value):
            return abs(value)

        def add(self, value):
            """Store it."""
            self.samples.append(self._clean(value))
            return """two
      lines"""

        def latest(self):
            return self._clean(-1), self.samples

        @staticmethod
        def double(value):
            return 2 * value

    station = Station()
'''


class Server(dict):
    def tool(self, function=None, name=None):
        if function is None:
            return lambda function: self.tool(function, name)
        assert (name or function.__name__) not in self, "registered twice"
        self[name or function.__name__] = function
        return function


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("shop"), SHOP, "quote=price report year")


@pytest.fixture(scope="module")
def closures(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("closures"), CLOSURES, "ticket_open=open_ticket overview")


@pytest.fixture(scope="module")
def methods(tmp_path_factory):
    return Sample(tmp_path_factory.mktemp("methods"), METHODS, "store=add latest double")


def served(module):
    module.register(server := Server())
    return server


def test_the_original_body_and_its_comments_are_gone(shop):
    text = shop.spliced(quote="def price(n): return 1").decode()
    assert not any(word in text for word in ("12345", "secret", "trailing"))


@pytest.mark.portable
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("import datetime\ndef price(n): return datetime.date(2021, 1, 1).year", 2021),
        ("RATE = 10\ndef price(n): return n * RATE", 30),
        ("RATE = 10\ndef price(n): return _scale(n)", 6),
        ("RATE = 10\ndef _scale(n): return n * RATE\ndef price(n): return _scale(n)", 30),
        ("def _scale(n): return -n\ndef price(n): return [_scale(n) for _scale in [_scale]][0]", -3),
        ("def round(x): return 'mine'\ndef price(n): return f'{round(n)!s:>{n + 2}}'", " mine"),
        ("RATE = 9\ndef price(n):\n    return f'''a\n  {RATE} {{RATE}}''' ' RATE'", "a\n  9 {RATE} RATE"),
        ("RATE = 9\ndef price(n):\n    def inner(RATE=RATE): return RATE\n    return inner(RATE=1) + inner()", 10),
        ("RATE = 9\nclass Own:\n    RATE = RATE + 1\ndef price(n): return Own.RATE + RATE", 19),
        ("sold = 50\ndef price(n):\n    global sold\n    sold += n\n    return sold", 53),
        ("STOCK = {}\nSTOCK['x'] = 1\ndef price(n): return STOCK", {"x": 1}),
        ("import os.path as datetime\ndef price(n): return datetime.basename('a/b')", "b"),
        ("try:\n    import nothing as RATE\nexcept ImportError:\n    RATE = 5\ndef price(n): return RATE", 5),
        ("from math import *\ndef price(n): return pow(sqrt(n * n), 2) + RATE", 11.0),
        ("from math import *\nfrom os.path import *\nTAU = 2 * pi\ndef price(n): return basename(str(int(TAU)))", "6"),
        ("_T = LATER * 2\n_U = _T + 1\ndef price(n): return _U", 15),
        ("def _make(): return LATER\n_T = _make()\ndef price(n): return _T", 7),
        ("def price(n): return _T[n]\n_T = {}\nfor i in range(5):\n    _T[i] = i + LATER\nprint(price(1))", 10),
        ("def quote(n): return 1 if n < 2 else n * quote(n - 1)", 6),
        ("@mcp.tool(name='quote')\ndef anything(n): return 4", 4),
        ("def price(n):\n    price.calls += 1\n    return price.calls\nprice.calls = 0", 1),
        ("class Item(Exception): pass\ndef price(n): return str(Item(n))", "3"),
        ("def price(n):\n\tif n:\n\t\treturn 'tabs'", "tabs"),
        ("def report(n): return 'theirs'\ndef price(n): return report(1)[0]", 2020),
        ("def price(n): return 'draft'\ndef price(n): return 'final'", "final"),
        ("def price(n): return 'impl'\ndef quote(n): return price(n).upper()", "impl"),
        ("RATE = 4; größe = 'é'; x = RATE\ndef price(n): return 'ü' + größe * RATE", "üéééé"),
    ],
)
def test_a_reply_runs_as_written_and_leaves_the_other_tools_alone(shop, reply, expected):
    module = shop.run(quote=reply)
    assert module.price(3) == expected
    assert module.report(1) == UNTOUCHED_REPORT


@pytest.mark.parametrize(
    "repeated",
    [
        "",
        "STOCK = {}\nsold = 0",
        "STOCK = dict()  # as in the module\nsold: int = 0",
        "STOCK = {...}\nsold = ...\ndef _scale(n): ...\nclass Item:\n    pass",
        "RATE = 2\nSTOCK = {}\nsold = 0\ndef _scale(n):\n    return (n*RATE)\nclass Item:\n    size = 1",
        "from tools.things import STOCK, _scale",
        "from mcp_server.tools.things import STOCK, Item",
        "from .things import STOCK",
    ],
)
def test_a_reply_that_repeats_the_module_shares_its_state(shop, repeated):
    body = "def price(n):\n    global sold\n    sold += n\n    STOCK['a'] = _scale(n)\n    return Item()"
    module = shop.run(quote=f"{repeated}\n{body}")
    item = module.price(3)
    assert module.report(1)[4:6] == ({"a": 6}, 3)
    assert type(item) is module.Item


@pytest.mark.parametrize(
    ("real", "repeated"),
    [
        (
            "from collections import defaultdict\nT = defaultdict(list)",
            "import collections\nT = collections.defaultdict(list)",
        ),
        ("T = {'a': [], 'b': 1}", 'T = {"b": 1, "a": []}'),
        ("class T(ValueError):\n    pass", "class T(ValueError):\n    'Refused.'"),
    ],
)
def test_another_spelling_of_the_same_state_is_shared(tmp_path, real, repeated):
    module = Sample(tmp_path, f"{real}\ndef f(): pass\n", "f").run(f=f"{repeated}\ndef f(): return T")
    assert module.f() is module.T


def test_an_import_of_shared_state_under_the_other_module_name_is_the_same_import(tmp_path):
    files = {"mcp_server/tools/state.py": "DB = {}\n"}
    sample = Sample(tmp_path, "from .state import DB\n\ndef get():\n    return 1\n", "get", files=files)
    text = sample.spliced(get="from mcp_server.tools.state import DB\ndef get():\n    return DB")
    assert text == b"from .state import DB\n\ndef get():\n    return DB\n"


def test_decorators_of_the_original_apply_once_and_the_replys_own_are_kept(shop):
    module = shop.run(
        quote="""
        from functools import cache
        from fastmcp_that_is_not_installed import FastMCP
        from somewhere.else_ import logged

        mcp = FastMCP("mine")

        @mcp.tool()
        @logged(
            "other"  # a remark with an @
        )
        @cache
        def price(n):
            return []

        mcp.run()
        """
    )
    assert module.price(1) is module.price(1)
    assert module.CALLS == ["shop", "shop"]


def test_candidates_in_one_file_do_not_see_each_others_names(shop):
    module = shop.run(
        quote="import math\nimport json\nK = 1\ndef helper(): return K\ndef price(n): return helper(), math.e > 2",
        year="import math\nK = 2\ndef helper(): return -K\ndef year(): return helper(), math.e > 2",
        report="def report(n): return json.dumps(n)",
    )
    assert (module.price(0), module.year()) == ((1, True), (-2, True))
    with pytest.raises(NameError, match="json"):
        module.report(1)


def test_a_server_that_registers_every_public_name_finds_no_new_one(tmp_path):
    sample = Sample(tmp_path, "def f():\n    return 1\n", "f", server="from tools.things import *\n")
    module = sample.run(f="import math\ndef helper(): return math.floor(2.5)\ndef f(): return helper()")
    assert module.f() == 2
    assert [name for name in vars(module) if not name.startswith("_")] == ["f"]


def test_no_import_is_added_and_a_bad_one_is_kept(shop):
    with pytest.raises(NameError, match="math"):
        shop.run(quote="def price(n): return math.pi").price(1)
    with pytest.raises(ImportError):
        shop.run(quote="import not_installed\ndef price(n): return 1")


@pytest.mark.parametrize(
    "reply", ["raise SystemExit(3)\ndef price(n): pass", "def price(n): pass\nraise SystemExit(3)"]
)
def test_what_a_reply_does_on_import_still_happens(shop, reply):
    with pytest.raises(SystemExit):
        shop.run(quote=reply)


def test_postponed_annotations_hold_for_the_reply_alone(shop):
    module = shop.run(
        quote="""
        from __future__ import annotations

        def price(n: list[Item], m: "Item" = None) -> int: return 1

        class Item:
            parts: list[Item]
        """
    )
    hints = typing.get_type_hints(module.price)
    assert typing.get_args(hints["n"]) == (hints["m"],)
    assert hints["m"] is not module.Item
    assert module._scale.__annotations__["n"] is int


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def plus(n): return 1", "defines `plus`, not `price`"),
        ("def plus(n): return 1\nprice = plus", "defines `plus`, not `price`"),
        ("price = lambda n: 1", "defines no function"),
        ("", "defines no function"),
        ("class Shop:\n    def price(self, n): return 1", "inside `Shop`"),
        ("if False:\n    def price(n): return 1", "inside another statement"),
        ("def quote(n): return price(n)", "calls `price`"),
        ("def price(n) return 1", "not valid Python"),
        pytest.param("x = 1\n" * 500 + "def price(n): return 1", "more than 500 statements", id="long"),
        ("def price(n): return '\0'", "not valid Python"),
        pytest.param("def price(n): return " + "(" * 5000, "not valid Python", id="deep"),
    ],
)
def test_the_original_never_stands_in(shop, code, message):
    with pytest.raises(SpliceError, match=message):
        splice(shop.project, [(shop.tools["quote"], code)])


OPEN = "def open_ticket(subject):\n    {} count\n    count += 1\n    tickets[_id()] = subject\n    return count\n"


def indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "reply",
    [
        "def _id(): return len(tickets) + 1\n" + OPEN.format("nonlocal"),
        "tickets = {}\ncount = 0\ndef _id(): return len(tickets) + 1\n" + OPEN.format("global"),
        "def _next(): return 1\n_id = _next\n" + OPEN.format("nonlocal").replace("open_ticket", "ticket_open"),
        "def register(mcp):\n"
        + indented(
            "tickets = {}\ncount = 0\ndef _id(): return len(tickets) + 1\n@mcp.tool(name='ticket_open')\n"
            + OPEN.format("nonlocal")
            + "@mcp.tool\ndef overview(): return 'theirs'\nreturn mcp"
        )
        + "register(FastMCP())",
    ],
)
def test_a_closure_shares_the_state_of_its_enclosing_function(closures, reply):
    compile(standalone(closures.tools["ticket_open"], closures.extract("ticket_open", reply)), "reply", "exec")
    server = served(closures.run(ticket_open=reply))
    assert server["ticket_open"]("a") == 1
    assert server["overview"]() == ({1: "a"}, 1, 2)


def test_a_closures_helpers_stand_at_module_level_and_keep_their_own_state(closures):
    module = closures.run(
        ticket_open='''
        def register(mcp):
            seen = 10
            def banner():
                return """a
          b"""
            def open_ticket(subject):
                nonlocal seen
                seen += 1
                return seen, banner()
        '''
    )
    assert served(module)["ticket_open"]("a") == (11, "a\n  b")
    assert module.banner() == "a\n  b"


ADD = "def add(self, value):\n    self.samples.append(self._clean(value) + self.STEP + OFFSET)\n"
MEMBERS = "STEP = 100\ndef _clean(self, value):\n    return value * 10\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"OFFSET = 1\n{MEMBERS}{ADD}",
        f"OFFSET = 1\n{MEMBERS}{ADD.replace('def add', 'def store')}",
        "OFFSET = 1\nclass Station:\n"
        + indented(f"def __init__(self):\n    self.samples = [0]\n{MEMBERS}{ADD}def latest(self): return 'theirs'")
        + "station = Station()\nstation.add(5)\nprint(station.samples)",
    ],
)
def test_a_method_brings_its_own_members_without_changing_the_class(methods, reply):
    station = methods.run(store=reply).station
    station.add(2)
    assert station.latest() == (1, [121])


def test_a_method_may_turn_async_and_a_static_one_stays_static(methods):
    module = methods.run(
        store="async def add(self, value): return self.double(value)",
        double="@staticmethod\ndef double(value): return value + value + 1",
    )
    assert asyncio.run(module.station.add(2)) == 5


def test_every_original_is_its_own_candidate(shop, closures, methods):
    for sample in (shop, closures, methods):
        originals = [(tool, original_source(sample.project, tool)) for tool in sample.tools.values()]
        for tool, code in originals:
            compile(standalone(tool, code), "original", "exec")
        extracted = [(tool, sample.extract(tool.name, code)) for tool, code in originals]
        assert splice(sample.project, extracted) == {MODULE: (sample.project.root / MODULE).read_bytes()}


@pytest.mark.portable
@pytest.mark.parametrize(
    ("start", "newline", "encoding"),
    [("\ufeff", "\r\n", "utf-8"), ("", "\r", "utf-8"), ("# -*- coding: latin-1 -*-\n", "\n", "latin-1")],
)
def test_a_file_keeps_its_encoding_and_line_ends(tmp_path, start, newline, encoding):
    def saved(body):
        text = f"{start}A = 'é'\n\x0c\nclass C:\n\tdef f(self):\n{body}\nB = 'ü'"
        return text.replace("\n", newline).encode(encoding)

    sample = Sample(tmp_path, saved("\t\treturn 1"), "f")
    assert sample.spliced(f="def f(self):\n    return 'ß'") == saved("\t    return 'ß'")
    module = sample.run(f="def f(self):\n    return A + '東'")
    assert (module.C().f(), module.B) == ("é東", "ü")


@pytest.mark.portable
def test_syntax_newer_than_this_interpreter_is_spliced(tmp_path):
    module = (
        'type Pair[T] = tuple[T, T]\nK = 1\n\ndef first[T](p: Pair[T]) -> T:\n    return f"{p["a"]}"\n\nZ = f"{"#"}"\n'
    )
    sample = Sample(tmp_path, module, "first")
    reply = (
        'K = 2\ndef first[T: (int, str)](p):\n    return f"{p["K"]} {f"{K!r:>{K}}"} {"\\n".join(p)}"\nprint(first(1))'
    )
    text = sample.spliced(first=reply).decode()
    assert text == module.replace(
        'def first[T](p: Pair[T]) -> T:\n    return f"{p["a"]}"',
        "_K_first = 2\n\ndef first[T: (int, str)](p):\n"
        '    return f"{p["K"]} {f"{_K_first!r:>{_K_first}}"} {"\\n".join(p)}"',
    )
    if sys.version_info >= (3, 12):
        compile(text, "spliced", "exec")


def test_a_file_that_changed_since_it_was_located_is_the_datasets_error(tmp_path):
    sample = Sample(tmp_path, "def f():\n    return 1\n", "f")
    (tmp_path / MODULE).write_text("\n\ndef f():\n    return 1\n")
    with pytest.raises(DatasetError, match="changed while"):
        sample.spliced(f="def f(): return 2")
