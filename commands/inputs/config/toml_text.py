"""TOML, edited by tomlkit and read back by the standard library."""

import contextlib
import re
import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Array, InlineTable, String

from commands.inputs.config.meaning import Step, Unreadable, get, same

_ENDLESS_KEY = re.compile(r"""(?m)^[ \t\[]*+(?:[\w"'-]++\.){200}""")
"""tomllib's time is quadratic in a key's parts."""


def read(text: str) -> Any:
    if _ENDLESS_KEY.search(text):
        raise Unreadable("it is nested too deeply")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unreadable(f"this is not valid TOML: {error}") from None


def edit(text: str, step: Step, wanted: dict[str, Any]) -> str:
    """A new table gets a header, except where one would capture the keys below it."""
    spread = _make(text, step, wanted, inline=False)
    with contextlib.suppress(Unreadable):
        if same(read(spread), wanted):
            return spread
    return _make(text, step, wanted, inline=True)


def _make(text: str, step: Step, wanted: dict[str, Any], *, inline: bool) -> str:
    try:
        document = tomlkit.parse(text)
        parent: Any = document
        depth = 1
        while depth < len(step.place) and _holds(parent, step.place[depth - 1]):
            parent, depth = parent[step.place[depth - 1]], depth + 1
            inline = inline or isinstance(parent, InlineTable | Array)
        key, value = step.place[depth - 1], get(wanted, step.place[:depth])
        if step.verb == "delete":
            del parent[key]
        elif isinstance(key, int) and step.verb == "insert":
            parent.insert(key, _table(value) if isinstance(parent, AoT) else _inline(value))
        else:
            old = parent[key] if _holds(parent, key) else None
            parent[key] = _inline(value, old) if inline else _spread(value, old)
        return tomlkit.dumps(document)
    except TOMLKitError as error:
        raise Unreadable(f"it cannot be edited ({error})") from None


def _holds(parent: Any, key: str | int) -> bool:
    return isinstance(parent, list) or key in parent


def _spread(value: Any, old: Any = None) -> Any:
    if isinstance(value, dict):
        table = tomlkit.table()
        table.update({key: _spread(item) for key, item in value.items()})
        return table
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        tables = tomlkit.aot()
        for item in value:
            tables.append(_table(item))
        return tables
    return _inline(value, old)


def _table(value: dict[str, Any]) -> Any:
    table = tomlkit.table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _inline(value: Any, old: Any = None) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, str) and isinstance(old, String) and old.as_string().startswith("'"):
        return tomlkit.string(value, literal=value.isprintable() and "'" not in value)
    return value
