"""Values that mean something in a project: from its calls, its data, its constants and its documentation."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from attrs import frozen

from mcpflow.inputs.spec import Spec
from mcpflow.portable.values import is_number, name_of, parts

_MAX_PARTS = 3000
_MAX_GROUP = 60
_MAX_WORD = 80
_LARGEST = 10**7


@frozen(kw_only=True)
class Clues:
    """What is known of a tool besides its schema and its calls. With no source, only `spec` is."""

    spec: Spec
    values: Sequence[Any] = ()
    """The project's data and tables."""
    files: Sequence[str] = ()
    constants: Sequence[Any] = ()
    keys: Collection[Any] = ()
    """The names of the fields that the tool reads or returns. They are no values to call it with."""
    counts: Collection[str] = ()
    """The parameters that bound a slice."""
    escaped: Sequence[str] = ()
    """Characters that the tool must escape."""
    patterns: Sequence[str] = ()
    """The regular expressions that it uses."""
    paths: Collection[str] = ()
    """The parameters that it opens as files."""
    written: str = ""
    """All text of the project."""


class Vocabulary:
    def __init__(self, clues: Clues, seen: Iterable[Any]) -> None:
        """`seen` holds the arguments and results of the workflow's calls."""
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self._groups: list[list[str]] = []
        """Texts that play the same part, such as the keys of a table or the cells of a column."""
        for value in (*seen, *clues.values):
            self._add(value)
        self._groups += ([text for text in group if isinstance(text, str)] for group in self._by_name.values())
        stems = defaultdict(list)
        for file in map(PurePosixPath, clues.files):
            stems[file.parent, file.suffix].append(file.stem)
        self._groups += stems.values()
        self.files = clues.files
        numbers = [
            one for one in (*clues.constants, *clues.spec.numbers()) if is_number(one) and 2 < abs(one) < _LARGEST
        ]
        self.numbers: list[float] = list(dict.fromkeys(numbers))[:10]
        # A phrase of the hidden body is its wording, which an input must not echo.
        constants = (value for value in clues.constants if isinstance(value, str) and " " not in value)
        words = [word for word in (*clues.spec.quoted_words(), *constants) if word not in clues.keys]
        self.words: list[str] = [word for word in dict.fromkeys(words) if re.fullmatch(r"\w[\w -]{0,29}", word)][:12]

    def _add(self, value: Any) -> None:
        for _, (trail, part) in zip(range(_MAX_PARTS), parts(value), strict=False):
            if isinstance(part, dict):
                self._groups.append(list(part)[:_MAX_GROUP])
            elif part is not None and not isinstance(part, list):
                known = self._by_name[_plain(name_of(trail))]
                if len(known) < _MAX_GROUP and part not in known:
                    known.append(part)
            elif part and all(isinstance(item, str) for item in part):
                self._groups.append(part[:_MAX_GROUP])

    def named(self, name: str, like: Any) -> list[Any]:
        """The values of one kind that were seen under a name, or under a longer name that ends in it."""
        name = _plain(name)
        related = [key for key in self._by_name if name and key and (key.endswith(name) or name.endswith(key))]
        found = (value for key in sorted(related, key=lambda key: key != name) for value in self._by_name[key])
        return list(dict.fromkeys(value for value in found if type(value) is type(like)))

    def siblings(self, text: str) -> list[str]:
        """The texts that stand beside this one somewhere."""
        wanted = text.strip().casefold()
        groups = (group for group in self._groups if any(item.casefold() == wanted for item in group))
        return list(dict.fromkeys(item for group in groups for item in group if len(item) < _MAX_WORD))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower().removesuffix("s")
