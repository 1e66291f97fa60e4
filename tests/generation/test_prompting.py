import pytest
from attrs import evolve
from support.tools import Sample

from mcpflow.config import Config
from mcpflow.errors import ConfigError
from mcpflow.generation.prompting import VARIANTS, Prompt
from mcpflow.source import hiding
from mcpflow.source.hiding import tool_prompt, visible_text

MODULE = '''
    from .logs import logged
    from .store import load

    LIMIT = 77


    def _helper():
        return load()


    @logged
    def first(
        a: int = 3,  # a remark on a parameter
        b=lambda x: {x: 1},
    ) -> dict:  # SECRET
        # SECRET
        """What first does. {{ 7 * 7 }} ```"""  # SECRET
        text = """
    SECRET"""
    # SECRET
        def nested():
            """SECRET"""
        return _helper()

        # SECRET


    # TOOL_METADATA: {"name": "first", "description": "The first"}


    class Box:
        def second(self): return "SECRET"
'''
SERVER = '''
    from tools.things import first

    @mcp.tool
    async def third(x):
        """What third does."""
        return "SECRET"
'''
FILES = {
    "mcp_server/tools/logs.py": "def logged(f):\n    return f  # LOGGING\n",
    "mcp_server/tools/store/__init__.py": "from .disk import load\nfrom .cloud import upload\n",
    "mcp_server/tools/store/cloud.py": "def upload(): return 'CLOUD'\n",
    "mcp_server/tools/store/disk.py": 'def load():\n    """Reads."""\n    return "DISK"\n'
    'def fourth():\n    return "SECRET"\n',
    "pyproject.toml": '[[tool.uv.index]]\nurl = "https://me:SECRET@index.invalid/simple"\n',
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    sample = Sample(tmp_path_factory.mktemp("p"), MODULE, "first box_second=second", server=SERVER, files=FILES)
    sample.tools["third"] = sample.tool("third", "third", "mcp_server/server.py")
    sample.tools["fourth"] = sample.tool("fourth", "fourth", "mcp_server/tools/store/disk.py")
    return sample


def message(sample, name="first", prompt="default", **settings):
    (only,) = Prompt(str(prompt), Config(**settings)).messages(
        tool_prompt(sample.project, sample.tools[name], list(sample.tools.values()))
    )
    return only


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_prompt_holds_a_statement_or_comment_of_any_tools_body(sample, variant):
    for name in sample.tools:
        assert "SECRET" not in message(sample, name, variant).text


@pytest.mark.parametrize(
    ("variant", "shown", "left_out"),
    [
        ("default", ["workflow_steps", "call_tool", "What third does.", "LIMIT = 77", "def _helper", "DISK"], []),
        ("no-module", ["workflow_steps", "call_tool", "What third does."], ["LIMIT", "DISK"]),
        ("signature", [], ["workflow_steps", "third", "LIMIT", "DISK"]),
    ],
)
def test_each_variant_shows_its_share(sample, variant, shown, left_out):
    text = message(sample, prompt=variant).text
    always = ["a: int = 3,  # a remark", "What first does. {{ 7 * 7 }}", '"The first"', "*args", "JSON"]
    assert [part for part in always + shown if part not in text] == []
    assert [part for part in [*left_out, "LOGGING", "CLOUD"] if part in text] == []


def test_the_shared_part_comes_first_and_the_request_last(sample):
    messages = [message(sample, name, domain_notes="Money is in cents.") for name in sample.tools]
    (shared,) = {one.text[: one.shared_prefix] for one in messages}
    assert "Money is in cents." in shared
    assert shared.endswith('"""What third does."""\n    ...  # hidden\n```\n')
    request = messages[1].text[-330:]
    assert "the method `second` of the class `Box`" in request
    assert "the tool `box_second`" in request
    assert "```python\ndef second(self):\n```" in request


def test_the_visible_text_is_what_the_default_prompt_shows(sample):
    visible = visible_text(sample.project, sample.tools["first"], list(sample.tools.values()))
    text = message(sample).text
    assert "DISK" in visible
    assert [line for line in visible.splitlines() if line not in text] == []


def test_an_imported_module_that_does_not_fit_is_outlined(sample, monkeypatch):
    monkeypatch.setattr(hiding, "MAX_SUPPORT_CHARS", 400)
    long = {**FILES, "mcp_server/tools/store/disk.py": 'def load():\n    """Reads."""\n' + "    DISK\n" * 99}
    text = message(Sample(sample.project.root.parent / "long", MODULE, "first", files=long)).text
    assert "Reads." in text
    assert "DISK" not in text


def test_the_class_of_an_object_that_the_server_hands_to_a_closure_is_shown(tmp_path):
    server = "from tools.things import setup\nfrom tools.db import Db\ndb = Db()\nsetup(None, db)\n"
    module = "def setup(mcp, db):\n    def first():\n        return db.rows()\n"
    files = {"mcp_server/tools/db.py": "class Db:\n    def rows(self): ...\n"}
    assert "def rows" in message(Sample(tmp_path, module, "first", server=server, files=files)).text


def test_an_implementation_is_shown_with_its_wrapper_and_the_tools_description(tmp_path):
    files = {"mcp_server/tools/api.py": "def first_tool():\n    return str(first())  # WRAPPER\n"}
    sample = Sample(tmp_path, "def first():\n    return 1\n", "first", files=files)
    tool = sample.tools["first"]
    source = evolve(tool.source, wrapper_path="mcp_server/tools/api.py")
    sample.tools["first"] = evolve(tool, description="Counts the days.", source=source)
    assert "WRAPPER" in message(sample).text
    assert "Counts the days." in message(sample, prompt="signature").text


def test_a_users_template_replaces_the_prompt(sample, tmp_path):
    (tmp_path / "mine.j2").write_text("{{ workflow_name }}|{{ end_of_shared }}{% include 'end.j2' %}")
    (tmp_path / "end.j2").write_text("{{ tool.function }}")
    mine = message(sample, prompt=tmp_path / "mine.j2")
    assert (mine.text, mine.shared_prefix) == ("Sample Workflow|first", 16)
    before = Prompt(str(tmp_path / "mine.j2"))
    (tmp_path / "end.j2").write_text("{{ tool.name }}")
    assert before.name == "mine"
    assert before.digest != Prompt(str(tmp_path / "mine.j2")).digest


def test_one_part_can_be_replaced_for_every_variant(sample, tmp_path):
    (tmp_path / "regenerate_request.j2").write_text("Schreibe {{ tool.function }}.")
    assert message(sample, prompt="no-module", templates_path=tmp_path).text.endswith("Schreibe first.")
    configs = [Config(), Config(templates_path=tmp_path), Config(domain_notes="x")]
    assert len({Prompt(variant, config).digest for variant in VARIANTS for config in configs}) == 9


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "Did you mean 'signature'"),
        ("Write a tool.", "which tool"),
        ("{{ tool.body }}", "body"),
        ("{% if", "line 1"),
    ],
)
def test_a_bad_template_is_explained(sample, tmp_path, monkeypatch, text, complaint):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / "signatur").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        message(sample, prompt="signatur")


def test_a_retry_continues_the_conversation(sample):
    first = message(sample)
    asked, answered, again = Prompt().retry((first,), " ", "It {{ raised }} KeyError.")
    assert (asked, answered.role, again.role) == (first, "assistant", "user")
    assert answered.text.strip()
    assert "It {{ raised }} KeyError." in again.text
