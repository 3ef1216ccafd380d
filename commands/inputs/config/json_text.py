"""JSON, with or without comments, edited in place."""

import json
import re
from typing import Any

from commands.inputs.config import spans
from commands.inputs.config.meaning import Step, Unreadable, get
from commands.inputs.config.spans import Item, Span

_BLANK = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_scalar = json.JSONDecoder().raw_decode


def read(text: str) -> Any:
    return _parse(text).value


def edit(text: str, step: Step, wanted: dict[str, Any]) -> str:
    root = parent = _parse(text)
    depth = 1
    while (item := parent.find(step.place[depth - 1])) and item.span.items and depth < len(step.place):
        parent, depth = item.span, depth + 1
    key, arrived = step.place[depth - 1], depth == len(step.place)
    if item and arrived and step.verb == "delete":
        return spans.remove_between_brackets(text, parent, item)
    colon = " " if not root.items or text[root.items[0].mark] == " " else ""
    indent = spans.margin(text, root.items[0].start) if root.items else ""
    spread = bool(parent.items) and spans.begins_line(text, parent.items[-1].start)
    value = json.dumps(
        get(wanted, step.place[:depth]),
        ensure_ascii=False,
        indent=indent if spread else None,
        separators=("," if spread else f",{colon}", f":{colon}"),
    )
    if item and not (arrived and step.verb == "insert"):
        value = value.replace("\n", "\n" + spans.margin(text, item.start))
        return spans.splice(text, item.span.start, item.span.end, value)
    if isinstance(key, int):
        return spans.add_between_brackets(text, parent, key, value, colon)
    entry = f"{json.dumps(key, ensure_ascii=False)}:{colon}{value}"
    return spans.add_between_brackets(text, parent, len(parent.items), entry, colon)


def _parse(text: str) -> Span:
    try:
        root = _value(text, _skip(text, 0))
        if _skip(text, root.end) < len(text):
            raise json.JSONDecodeError("Extra data", text, _skip(text, root.end))
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is not valid JSON: {error.msg}", error.lineno) from None
    return root


def _skip(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at


def _expect(text: str, at: int, mark: str) -> int:
    if not text.startswith(mark, at):
        raise json.JSONDecodeError(f"Expecting {mark!r}", text, at)
    return at + 1


def _value(text: str, start: int) -> Span:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closer is None:
        value, end = _scalar(text, start)
        return Span("scalar", start, end, value)
    items: list[Item] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        mark = at = _skip(text, _expect(text, at, ",")) if items else at
        key: str | int = len(items)
        if closer == "}":
            _expect(text, at, '"')
            key, end = _scalar(text, at)
            mark = _expect(text, _skip(text, end), ":")
        items.append(Item(key, at, mark, _value(text, _skip(text, mark))))
        at = _skip(text, items[-1].span.end)
    if closer == "]":
        return Span("list", start, at + 1, [item.span.value for item in items], True, items)
    return Span("map", start, at + 1, {item.key: item.span.value for item in items}, True, items)
