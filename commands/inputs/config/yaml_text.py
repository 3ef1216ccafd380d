"""YAML, edited in place. Loading and dumping would rewrap, requote and reindent lines that did not change."""

import json
import re
from collections.abc import Iterator
from typing import Any

from commands.inputs.config import spans
from commands.inputs.config.meaning import ABSENT, Step, differences, get, same
from commands.inputs.config.spans import Item, Span
from commands.inputs.config.yaml_spans import MERGE, Bare, Tagged, parse, unshared
from commands.inputs.document import Place

_SAFE = re.compile(r"[A-Za-z_/][\w./-]*( [\w./-]+)*", re.ASCII)
_RESERVED = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
"""Not text to a YAML 1.1 reader, unless quoted."""
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def read(text: str) -> Any:
    root = parse(text)
    return {} if root is None or root.value is None else unshared(root.value)


def edit(text: str, step: Step, wanted: dict[str, Any]) -> str:
    """Where an anchor would carry the change elsewhere, that place gets its old value written out."""
    text = _make(text, step, wanted)
    root = parse(text)
    for _ in range(len(list(_aliases(root)))):
        for repair in next(filter(None, (_repairs(root, at, wanted) for at in _aliases(root))), []):
            text = _make(text, repair, wanted)
        root = parse(text)
        if root is None or same(root.value, wanted):
            break
    return text


def _aliases(span: Span | None, place: Place = ()) -> Iterator[Place]:
    """The places that take their value from an anchor, whole or merged."""
    if span and (span.kind == "alias" or span.find(MERGE)):
        yield place
    for item in span.items if span else ():
        if item.key != MERGE:
            yield from _aliases(item.span, (*place, item.key))


def _repairs(root: Span | None, place: Place, wanted: dict[str, Any]) -> list[Step]:
    span = root
    for key in place:
        item = span.find(key) if span else None
        span = item.span if item else None
    value = get(wanted, place)
    if span is None or same(span.value, value):
        return []
    if span.kind == "alias":
        return [Step("put", place)]
    keys = dict.fromkeys(at[0] for at in differences(span.value, value) if at and not span.find(at[0]))
    if any(get(value, (key,)) is ABSENT for key in keys):
        return [Step("put", (*place, MERGE), {key: value[key] for key in value if not span.find(key)})]
    return [Step("put", (*place, key)) for key in keys]


def _make(text: str, step: Step, wanted: dict[str, Any]) -> str:
    parent = parse(text)
    if parent is None or parent.kind == "scalar":
        kept = spans.splice(text, parent.start, parent.end, "") if parent else text
        return spans.add_lines(kept, max(len(kept) - 1, 0), _block(wanted, "", "  "))
    unit, depth = _indent_unit(text, parent), 1
    while (item := parent.find(step.place[depth - 1])) and item.span.items and depth < len(step.place):
        parent, depth = item.span, depth + 1
    key, arrived = step.place[depth - 1], depth == len(step.place)
    if arrived and step.verb == "delete":
        return _remove(text, parent, item) if item else text
    value = step.value if key == MERGE else get(wanted, step.place[:depth])
    if item is None or (arrived and step.verb == "insert"):
        return _add(text, parent, key, value, unit)
    return _replace(text, parent, item, value, unit)


def _column(text: str, item: Item) -> str:
    return " " * (item.start - spans.line_start(text, item.start))


def _indent_unit(text: str, root: Span) -> str:
    for item in root.items:
        if item.span.kind == "map" and not item.span.bracketed:
            return _column(text, item.span.items[0]).removeprefix(_column(text, item))
    return "  "


def _add(text: str, parent: Span, key: str | int, value: Any, unit: str) -> str:
    index = key if isinstance(key, int) else len(parent.items)
    if parent.bracketed:
        entry = _flow(value) if isinstance(key, int) else f"{_flow(key)}: {_flow(value)}"
        return spans.add_between_brackets(text, parent, index, entry)
    indent = _column(text, parent.items[0])
    lines = _block([value] if isinstance(key, int) else {key: value}, indent, unit)
    if index:
        return spans.add_lines(text, parent.items[index - 1].span.end, lines)
    first = parent.items[0].start
    if not spans.begins_line(text, first):
        return spans.splice(text, first, first, f"{lines.lstrip()}\n{indent}")
    at = spans.line_start(text, first)
    while at and text[(above := spans.line_start(text, at - 1)) : at].lstrip().startswith("#"):
        at = above  # the comment is about the old first item
    return spans.splice(text, at, at, lines + "\n")


def _replace(text: str, parent: Span, item: Item, value: Any, unit: str) -> str:
    old = item.span
    written = text[old.start : old.end]
    if old.kind == "alias" and isinstance(old.value, dict) and isinstance(value, dict) and item.key != MERGE:
        changed = {key: each for key, each in value.items() if not same(each, old.value.get(key, ABSENT))}
        if old.value.keys() <= value.keys():
            return spans.splice(text, old.start, old.end, f"{{{MERGE}: {written}, {_flow(changed)[1:]}")
    if old.items and not old.bracketed:
        opening = text[item.mark : old.start].rstrip()
        return spans.splice(text, item.mark, old.end, _before_comment(opening, _flow(value)))
    if not parent.bracketed and not old.value and _is_nested(value):
        text = spans.add_lines(text, old.end, _block(value, _column(text, item) + unit, unit))
        return spans.splice(text, len(text[: old.start].rstrip(" ")), old.end, "")
    return spans.splice(
        text, old.start, old.end, _flow(value, written[:1]) if written else f" {_flow(value)}"
    )


def _before_comment(opening: str, value: str) -> str:
    """`opening` is what stands between a key and the block below it: an anchor, comments, or nothing."""
    properties = opening.partition("#")[0].rstrip()
    return f"{properties} {value}{opening[len(properties) :]}"


def _remove(text: str, parent: Span, item: Item) -> str:
    if parent.bracketed:
        return spans.remove_between_brackets(text, parent, item)
    if len(parent.items) == 1:
        return spans.splice(text, item.start, item.span.end, "{}" if parent.kind == "map" else " []")
    if not spans.begins_line(text, item.start):
        return spans.splice(text, item.start, parent.items[1].start, "")
    start, end = spans.line_start(text, item.start), spans.next_line(text, item.span.end)
    return spans.splice(text, start if text[end - 1] == "\n" else start - 1, end, "")


def _is_nested(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return type(value) is dict and bool(value)


def _block(value: Any, indent: str, unit: str) -> str:
    if isinstance(value, list):
        items = (_block(each, f"{indent}  ", unit) if _is_nested(each) else _flow(each) for each in value)
        return "\n".join(f"{indent}- {item.lstrip()}" for item in items)
    return "\n".join(
        f"{indent}{_flow(key)}:"
        + (f"\n{_block(each, indent + unit, unit)}" if _is_nested(each) else f" {_flow(each)}")
        for key, each in value.items()
    )


def _flow(value: Any, quote: str = "") -> str:
    """On one line, and read alike by YAML 1.1 and 1.2. `quote` is how the old value began."""
    if isinstance(value, Tagged):
        return " ".join(f"{tag} {_flow(each)}" for tag, each in value.items())
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str):
        return _text(value, quote)
    written = json.dumps(value)
    return written.replace("e", ".0e") if isinstance(value, float) and "." not in written else written


def _text(value: str, quote: str) -> str:
    if isinstance(value, Bare) and re.fullmatch(r"[\w.+:-]+", value):
        return value
    if quote == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if quote != '"' and _SAFE.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
