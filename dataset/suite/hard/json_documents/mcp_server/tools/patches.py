"""Changes to JSON documents. Whenever two values are compared, it is with `same`."""

import re
from copy import deepcopy
from typing import Any

ABSENT = object()


def same(a: Any, b: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but true is not 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


async def apply_json_patch(document: dict[str, Any], operations: list[dict[str, Any]]) -> dict:
    """Apply the operations in order, and return {"document": the result, "failed": None}.

    If one cannot be applied, return {"document": the untouched original, "failed": its index from 0}. Never raise.

    A pointer is a string: "" for the whole document, or tokens that each follow a "/". In a token "~1" stands for
    "/" and "~0" for "~", and any other "~" is invalid. In an object, a token is a key. In an array it is an index:
    "0", or ASCII digits that do not start with 0. Nothing lies inside any other value.
    An operation has "op", the pointer "path", and the members named below; null is a value, other members are ignored.
    "add" (value): the parent must exist. Sets a key, or inserts before an index; the array's length, or "-",
    appends (neither is valid anywhere else). At "" the value becomes the document, whatever its type.
    "remove": the target must exist, and must not be "".
    "replace" (value): the target must exist.
    "test" (value): the target must exist and be the same as the value.
    "copy" (from): adds at path an independent copy of what must exist at the pointer `from`.
    "move" (from): removes at `from`, and then adds that value at path. It fails if path lies strictly inside `from`.
    If the two are equal, the target must exist and nothing changes, even at "".
    """
    holder = {"root": deepcopy(document)}

    def locate(pointer, adding=False):
        if not isinstance(pointer, str) or not re.fullmatch(r"(/([^/~]|~[01])*)*", pointer):
            raise LookupError
        parent, key = holder, "root"
        for token in pointer.split("/")[1:]:
            parent, key = parent[key], token.replace("~1", "/").replace("~0", "~")
            if isinstance(parent, list) and re.fullmatch(r"-|0|[1-9][0-9]{0,17}", key):
                key = len(parent) if key == "-" else int(key)
            elif not isinstance(parent, dict):
                raise LookupError
        exists = key in parent if isinstance(parent, dict) else key < len(parent)
        if not exists and not (adding and (isinstance(parent, dict) or key == len(parent))):
            raise LookupError
        return parent, key

    def read(pointer):
        parent, key = locate(pointer)
        return parent[key]

    def add(pointer, value):
        parent, key = locate(pointer, adding=True)
        if isinstance(parent, list):
            parent.insert(key, value)
        else:
            parent[key] = value

    def remove(pointer):
        parent, key = locate(pointer)
        if parent is holder:
            raise LookupError
        return parent.pop(key)

    for index, operation in enumerate(operations):
        try:
            match operation:
                case {"op": "add", "path": path, "value": value}:
                    add(path, value)
                case {"op": "remove", "path": path}:
                    remove(path)
                case {"op": "replace", "path": path, "value": value}:
                    parent, key = locate(path)
                    parent[key] = value
                case {"op": "test", "path": path, "value": value} if same(read(path), value):
                    pass
                case {"op": "copy", "path": path, "from": source}:
                    add(path, deepcopy(read(source)))
                case {"op": "move", "path": path, "from": source} if path == source:
                    read(source)
                case {"op": "move", "path": str(path), "from": str(source)} if not path.startswith(source + "/"):
                    add(path, remove(source))
                case _:
                    raise LookupError
        except LookupError:
            return {"document": document, "failed": index}
    return {"document": holder["root"], "failed": None}


async def make_merge_patch(source: dict[str, Any], target: dict[str, Any]) -> dict:
    """Return {"patch": the smallest merge patch that turns source into target}.

    A merge patch is an object, applied to an object key by key. Null deletes the key. An object is applied in turn,
    as a patch, to the key's value, or to {} if that is missing or is no object. Any other value, such as an array
    with whatever it holds, replaces the key's value as it is. A key that is not in the patch stays as it is, and the
    smallest patch has no key that it could do without. Raise ValueError if no patch can give the target.
    """

    def difference(old, new):
        patch = {key: None for key in old if key not in new}
        for key, value in new.items():
            if key in old and same(old[key], value):
                continue
            if value is None:
                raise ValueError("A merge patch cannot set a value to null.")
            if isinstance(value, dict):
                value = difference(old[key] if isinstance(old.get(key), dict) else {}, value)
            patch[key] = value
        return patch

    return {"patch": difference(source, target)}


async def merge_three_way(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> dict:
    """Merge two edits of one document, and return {"merged", "conflicts"}.

    Each key has three values, any of which may be absent, which is not the same as null. The first rule that applies
    gives its merged value, and if that is absent the key is left out.
    1. Ours and theirs are the same, or theirs is the same as base: ours.
    2. Ours is the same as base: theirs.
    3. Ours and theirs are both objects: merge them key by key, against {} if base is no object.
    4. All three are arrays, and ours and theirs both start with all of base's items: ours, followed by those items
       that theirs appended that are not among the ones that ours appended. Repeats within theirs stay.
    5. It is a conflict: ours, or theirs if ours is absent.
    `conflicts` has a pointer for each conflict, sorted as strings. A pointer is "/" and the key, for each key from
    the top down, with "~" written "~0" and "/" written "~1".
    """
    conflicts = []

    def merge(old, left, right, pointer):
        if same(left, right) or same(right, old):
            return left
        if same(left, old):
            return right
        if isinstance(left, dict) and isinstance(right, dict):
            old = old if isinstance(old, dict) else {}
            merged = {}
            for key in left | right:
                token = key.replace("~", "~0").replace("/", "~1")
                merged[key] = merge(*(side.get(key, ABSENT) for side in (old, left, right)), f"{pointer}/{token}")
            return {key: value for key, value in merged.items() if value is not ABSENT}
        if isinstance(old, list) and all(
            isinstance(side, list) and same(side[: len(old)], old) for side in (left, right)
        ):
            return left + [item for item in right[len(old) :] if not any(same(item, own) for own in left[len(old) :])]
        conflicts.append(pointer)
        return right if left is ABSENT else left

    return {"merged": merge(base, ours, theirs, ""), "conflicts": sorted(conflicts)}
