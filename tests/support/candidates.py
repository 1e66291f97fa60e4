"""Model-written, model-labelled candidates for the sample projects.

A file in `oracle/candidates` has a table for each tool: `rewrite` is a right implementation, and each entry under
`right` and `wrong` is an edit, `[base, old, new]`, of that or of the original.
"""

import json
import tomllib
from typing import NamedTuple

from support.projects import CORPUS, PROJECTS, REPOSITORY

CANDIDATES = REPOSITORY / "tests" / "oracle" / "candidates"


CORPUS_PROJECTS = sorted(path.name for path in (CORPUS / "projects").iterdir())
ALL_PROJECTS = [*CORPUS_PROJECTS, *sorted(path.stem for path in CANDIDATES.glob("*.toml"))]


class Labelled(NamedTuple):
    tool: str
    label: str
    code: str
    right: bool

    @property
    def name(self):
        return f"{self.tool} {self.label}"


def labelled_candidates(project, original_of):
    return corpus_candidates(project) if project in CORPUS_PROJECTS else written_candidates(project, original_of)


def corpus_candidates(project):
    lines = map(json.loads, (CORPUS / "candidates.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        Labelled(line["tool"], line["label"], line["reply"], line["expect"] == "pass")
        for line in lines
        if line["dataset"] == project
    ]


def written_candidates(project, original_of):
    """`original_of` gives a tool's source. Each original is a right candidate, too."""
    found = []
    for tool, table in tomllib.loads((CANDIDATES / f"{project}.toml").read_text(encoding="utf-8")).items():
        bases = {"original": original_of(tool), "rewrite": table["rewrite"]}
        found += [Labelled(tool, label, code, True) for label, code in bases.items()]
        for verdict in ("right", "wrong"):
            for label, (base, old, new) in table.get(verdict, {}).items():
                assert old in bases[base], f"{project}.{tool}.{label}: nothing to edit"
                found.append(Labelled(tool, label, bases[base].replace(old, new), verdict == "right"))
    return found


def project_path(name):
    return PROJECTS / name if (PROJECTS / name).is_dir() else CORPUS / "projects" / name
