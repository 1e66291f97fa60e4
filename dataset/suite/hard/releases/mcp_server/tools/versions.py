"""Semantic versions. Each tool reads every version with parse_version, whose ValueError passes on."""

import operator
import re
from typing import Literal, NamedTuple

from pydantic import BaseModel

NUMBER = r"(?:0|[1-9][0-9]{0,8})"
IDENTIFIER = rf"(?:{NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
VERSION = re.compile(rf"({NUMBER}\.{NUMBER}\.{NUMBER})(?:-({IDENTIFIER}(?:\.{IDENTIFIER})*))?(?:\+[0-9A-Za-z.-]+)?")
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}


class Version(NamedTuple):
    numbers: tuple[int, ...]  # major, minor, patch
    pre: tuple[int | str, ...]  # empty unless this is a pre-release

    @property
    def rank(self) -> tuple:
        """Versions are compared by this."""
        return self.numbers, not self.pre, [(isinstance(part, str), part) for part in self.pre]


class Commit(BaseModel):
    id: str
    message: str


def parse_version(text: str) -> Version:
    """Read "1.2.3", "1.2.3-rc.1" or "1.2.3+build". The build plays no part in anything."""
    match = VERSION.fullmatch(text)
    if match is None:
        raise ValueError("This is not a version.")
    pre = match[2].split(".") if match[2] else []
    return Version(tuple(map(int, match[1].split("."))), tuple(int(part) if part.isdigit() else part for part in pre))


def bump_version(version: str, part: Literal["major", "minor", "patch"], label: str = "") -> str:
    """Return the next version, without a build.

    Add 1 to the number called `part` and set those after it to 0. But a pre-release whose numbers after `part` are
    all 0 already (for "patch", any pre-release) keeps its three numbers. Without a label, the numbers are the result.
    With a label, the result is the pre-release "<numbers>-<label>.0", unless the numbers were kept and the old
    pre-release's first identifier is the label. Then all its identifiers stay, and 1 is added to the last numeric
    one, wherever that stands; if none is numeric, ".0" is appended.
    Raise ValueError if label has a character other than a to z, or if the result would rank below version.
    """
    old = parse_version(version)
    if not re.fullmatch("[a-z]*", label):
        raise ValueError("A label has small letters only.")
    index = ("major", "minor", "patch").index(part)
    numbers = old.numbers
    if not old.pre or any(numbers[index + 1 :]):
        numbers = (*numbers[:index], numbers[index] + 1) + (0,) * (2 - index)
    text = ".".join(map(str, numbers))
    if not label:
        return text
    pre = [label, 0]
    if numbers == old.numbers and old.pre[0] == label:
        pre = list(old.pre)
        numeric = [place for place, identifier in enumerate(pre) if isinstance(identifier, int)]
        if numeric:
            pre[numeric[-1]] += 1
        else:
            pre.append(0)
    if Version(numbers, tuple(pre)).rank < old.rank:
        raise ValueError("This label would go backwards.")
    return text + "-" + ".".join(map(str, pre))


def matching_versions(versions: list[str], wanted: str) -> list[str]:
    """Return the versions in the range `wanted`, as given, the highest first; those of equal rank keep their order.

    A range is alternatives separated by "||", and a version must satisfy one. An alternative is one or more terms,
    as str.split() separates them, and a version must satisfy all. A term is "*", which anything satisfies, or an
    operator directly followed by a bound. The operator is a key of COMPARISONS, "~", "^", or nothing, meaning "=".
    A bound is a version, which is compared by rank, or is partial: one NUMBER, or two with a dot between. A partial
    bound is compared with just that many of a version's numbers, so ">1.2" excludes 1.2.9 and "<=1" includes 1.9.0.
    "~" means ">=", and that the version has the bound's major and, if the bound has one, its minor.
    "^" means ">=", and that the version has the bound's numbers up to and including the first that is not 0, or
    all of the bound's numbers if they are all 0.
    A pre-release satisfies an alternative only if, besides, a bound in it is a pre-release with the same three numbers.
    Raise ValueError if any part of the range is malformed, even if there are no versions.
    """
    parsed = {text: parse_version(text) for text in versions}
    accepted = set()
    for alternative in wanted.split("||"):
        if not alternative.split():
            raise ValueError("An alternative is empty.")
        passing, previewed = set(parsed), set()
        for term in alternative.split():
            if term == "*":
                continue
            sign, text = re.fullmatch(r"([<>]=?|[=~^]?)(.*)", term).groups()
            partial = re.fullmatch(rf"{NUMBER}(\.{NUMBER})?", text)
            bound = Version(tuple(map(int, text.split("."))), ()) if partial else parse_version(text)
            if bound.pre:
                previewed.add(bound.numbers)
            prefix = bound.numbers[:2] if sign == "~" else ()
            while sign == "^" and not any(prefix) and prefix != bound.numbers:
                prefix = bound.numbers[: len(prefix) + 1]
            compare = COMPARISONS.get(sign or "=", operator.ge)
            for name, version in parsed.items():
                pair = (version.numbers[: len(bound.numbers)], bound.numbers) if partial else (version.rank, bound.rank)
                if not compare(*pair) or version.numbers[: len(prefix)] != prefix:
                    passing.discard(name)
        accepted |= {name for name in passing if not parsed[name].pre or parsed[name].numbers in previewed}
    return sorted((text for text in versions if text in accepted), key=lambda text: parsed[text].rank, reverse=True)


def resolve_dependencies(index: dict[str, dict[str, dict[str, str]]], requires: dict[str, str]) -> dict:
    """Choose one version of each package that is needed, and return {"solved", "versions": {package: version}}.

    `index` maps a package to its versions, and each version to its own requirements. Requirements map a package to
    a range, which matching_versions decides on by itself, apart from any other range. A package is needed if
    `requires` or a chosen version names it, and its version must be in every range that these give for it. Packages
    may require each other, or themselves. A package that is not in the index has no versions.

    The answer is the first that this search finds: take the needed package without a version whose name sorts first;
    try its versions from the highest down (equals in the order of the index), going on in the same way after each;
    and at a dead end, return to the latest choice. If there is no answer, solved is False and versions is {}.
    Raise ValueError if any version or range in the arguments is malformed, even one that the search does not reach.
    """
    for releases in index.values():
        matching_versions(list(releases), "*")
    for requirements in [requires, *(needs for releases in index.values() for needs in releases.values())]:
        for wanted in requirements.values():
            matching_versions([], wanted)

    def search(chosen, demands):
        if any(name in chosen and not matching_versions([chosen[name]], wanted) for name, wanted in demands):
            return None
        waiting = {name: wanted for name, wanted in demands if name not in chosen}
        if not waiting:
            return chosen
        name = min(waiting)
        for version in matching_versions(list(index.get(name, {})), waiting[name]):
            found = search({**chosen, name: version}, [*demands, *index[name][version].items()])
            if found is not None:
                return found
        return None

    answer = search({}, list(requires.items()))
    return {"solved": answer is not None, "versions": answer or {}}


def plan_release(version: str, commits: list[Commit]) -> dict:
    """Sort the commits since a version, given oldest first, and return {"part", "breaking", "features", "fixes"}.

    A message's lines are message.split("\\n"). Its first must be a type (letters a to z); optionally a scope (letters
    a to z and hyphens, at least one) in round brackets; optionally "!"; then ": " and a subject, which is the rest,
    stripped, and not empty. A commit with any other first line is in no list.

    Go through the commits from the newest back, passing over those that have been cancelled. One of type "revert"
    whose subject is the id of an older commit that has not been cancelled, well formed or not, cancels that commit,
    and is itself in no list. Any other commit is `breaking` if it has the "!", or if a later line starts with
    "BREAKING CHANGE: "; otherwise "feat" is a feature, "fix", "perf" and "revert" are fixes, and the rest are in no
    list. An entry is "<scope>: <subject>", or just the subject. Lists are oldest first, and of equal entries in a
    list only the oldest stays.

    `part` is "major" if anything is breaking, else "minor" for a feature, else "patch" for a fix, else None. While
    the version's major is 0, "major" becomes "minor" and "minor" becomes "patch". Raise ValueError if an id repeats.
    """
    stable = parse_version(version).numbers[0] > 0
    pending = {commit.id: commit.message for commit in commits}
    if len(pending) != len(commits):
        raise ValueError("Two commits have the same id.")
    notes = {"breaking": [], "features": [], "fixes": []}
    sections = {"feat": "features", "fix": "fixes", "perf": "fixes", "revert": "fixes"}
    while pending:
        _, message = pending.popitem()
        header, *body = message.split("\n")
        match = re.fullmatch(r"([a-z]+)(?:\(([a-z-]+)\))?(!)?: \s*(\S.*?)\s*", header)
        if match is None:
            continue
        kind, scope, mark, subject = match.groups()
        if kind == "revert" and subject in pending:
            del pending[subject]
            continue
        breaking = mark or any(line.startswith("BREAKING CHANGE: ") for line in body)
        section = "breaking" if breaking else sections.get(kind)
        if section:
            notes[section].insert(0, f"{scope}: {subject}" if scope else subject)
    part = None
    if notes["breaking"]:
        part = "major" if stable else "minor"
    elif notes["features"] and stable:
        part = "minor"
    elif notes["features"] or notes["fixes"]:
        part = "patch"
    return {"part": part, **{section: list(dict.fromkeys(entries)) for section, entries in notes.items()}}
