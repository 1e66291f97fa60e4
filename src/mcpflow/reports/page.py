"""The frame of every HTML report: one self-contained file, light and dark, in which all values stay text."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from mcpflow.reports.terminal import printable
from mcpflow.results import phrases, strict_json
from mcpflow.results.markup import MARKS

TEMPLATES = Path(__file__).resolve().parent / "templates"


def render_page(template: str, /, *, title: str, assets: Sequence[str] = (), **values: Any) -> str:
    """Render a template that extends `page.html.j2`. `assets` names further `.css` and `.js` files to embed."""
    styles, script = (_embed([f"page{kind}", *assets], kind) for kind in (".css", ".js"))
    # The page's policy lets this one script run and loads nothing, whatever else may find its way into the page.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    return page.render(values, title=title, styles=styles, script=script, script_digest=digest)


def embedded_json(value: object) -> Markup:
    """JSON for a `<script type="application/json">` element, which no text in it can close."""
    return Markup(strict_json.dumps(value, indent=None).replace("<", "\\u003c"))


def _embed(names: Sequence[str], kind: str) -> Markup:
    return Markup("\n".join((TEMPLATES / name).read_text("utf-8") for name in names if name.endswith(kind)))


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=phrases.percent,
        rate=phrases.rate,
        seconds=phrases.seconds,
        counted=phrases.counted,
        mark=MARKS.__getitem__,
        pretty_json=strict_json.dumps,
        embedded_json=embedded_json,
    )
    return environment
