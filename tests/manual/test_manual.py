"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
import shlex

import pytest
from support.projects import REPOSITORY

from mcpflow.cli import build_app

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md"), *REPOSITORY.glob("dataset/*.md")]


def blocks(page, language):
    found = re.findall(rf"(<!-- not run.*\n)?^```(?:{language})\n((?s:.*?))^```", page.read_text("utf-8"), re.MULTILINE)
    return [code for skipped, code in found if not skipped]


def commands(page):
    lines = [line for block in blocks(page, "sh|bash|console") for line in block.replace("\\\n", " ").splitlines()]
    return [
        shlex.split(found[1], comments=True)
        for line in lines
        if (found := re.search(r"(?:^|[/ ])mcpflow ([^&|>]*)", line))
    ]


def each_page(wanted=lambda page: True):
    return pytest.mark.parametrize(
        "page", sorted(filter(wanted, PAGES)), ids=lambda page: str(page.relative_to(REPOSITORY))
    )


@each_page(lambda page: blocks(page, "python"))
def test_python_examples_run(page, tmp_path, monkeypatch, warm):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)


@each_page(commands)
def test_commands_parse(page):
    for command in commands(page):
        function, *_ = build_app().parse_args(command, exit_on_error=False)
        assert function.__module__.startswith("mcpflow.cli") or "--help" in command


@each_page()
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        headings = (
            re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor and target.is_file() else []
        )
        anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []
