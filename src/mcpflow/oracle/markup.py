"""Write XML in one spelling, so that two documents can be compared as text."""

import re
from xml.etree.ElementTree import ParseError, canonicalize


def canonical_xml(text: str) -> str | None:
    """With no declaration, comments or indentation, and with sorted attributes. None if the text is no XML."""
    if not text.lstrip().startswith("<") or "<!ENTITY" in text:
        return None
    try:
        return re.sub(r">\s*<", ">\n<", canonicalize(text.strip()))
    except (ParseError, ValueError):
        return None
