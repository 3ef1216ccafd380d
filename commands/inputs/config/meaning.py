"""What a configuration says, apart from how it is written: plain mappings, lists and scalars."""

import copy
import enum
import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from commands.inputs.document import Place


class _Absent(enum.Enum):
    ABSENT = "absent"


ABSENT = _Absent.ABSENT


class Unreadable(ValueError):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Step(NamedTuple):
    """One edit. `insert` puts a list's new item at the index that ends `place`."""

    verb: Literal["put", "insert", "delete"]
    place: Place
    value: Any = None


def get(tree: Any, place: Place) -> Any:
    """The value there, or ABSENT."""
    for key in place:
        if isinstance(tree, dict):
            tree = tree.get(key, ABSENT)
        elif isinstance(tree, list) and isinstance(key, int) and key < len(tree):
            tree = tree[key]
        else:
            return ABSENT
    return tree


def locate(tree: Any, name: str) -> Place:
    """Where a dotted name is, or would go. A file may spell it `a: {b: 1}` or `a.b: 1`."""
    parts = name.split(".")
    for count in range(len(parts), 0, -1):
        key = ".".join(parts[:count])
        if isinstance(tree, dict) and key in tree:
            return (key, *locate(tree[key], ".".join(parts[count:]))) if parts[count:] else (key,)
    return tuple(parts)


def dotted(place: Place) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).removeprefix(".")


def after(tree: dict[str, Any], step: Step) -> dict[str, Any]:
    """A copy with the step made. Raises Unreadable when a value is in the way."""
    result = copy.deepcopy(tree)
    parent: Any = result
    for depth, key in enumerate(step.place[:-1], 1):
        wanted = list if isinstance(step.place[depth], int) else dict
        if get(parent, (key,)) in (ABSENT, None):
            parent[key] = wanted()
        parent = parent[key]
        if not isinstance(parent, wanted):
            shape = "a list" if wanted is list else "keys"
            raise Unreadable(
                f"{dotted(step.place)} cannot be set: {dotted(step.place[:depth])} is not {shape}"
            )
    if step.verb == "delete":
        del parent[step.place[-1]]
    elif step.verb == "insert":
        parent.insert(step.place[-1], step.value)
    else:
        parent[step.place[-1]] = step.value
    return result


def canonical(value: Any) -> str:
    """Equal for values that mean the same: 1 is 1.0 but not true, and the order of keys is nothing."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{canonical(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, str) else str(value)


def same(one: Any, other: Any) -> bool:
    return canonical(one) == canonical(other)


def differences(one: Any, other: Any, place: Place = ()) -> Iterator[Place]:
    """The deepest keys at which two configurations differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from differences(one.get(key, ABSENT), other.get(key, ABSENT), (*place, key))
    elif not same(one, other):
        yield place
