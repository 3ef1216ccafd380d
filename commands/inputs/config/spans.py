"""Where each value is in a text, and edits between brackets, which JSON and YAML share."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

_COMMA = re.compile(r"[ \t]*,")
_REST_OF_LINE = re.compile(r"[ \t]*(,?)[ \t]*(?:(?:#|//).*)?\r?\n")


@dataclass
class Span:
    kind: Literal["scalar", "map", "list", "alias"]
    start: int
    """After any anchor or tag."""
    end: int
    value: Any = None
    bracketed: bool = False
    items: list["Item"] = field(default_factory=list)

    def find(self, key: str | int) -> "Item | None":
        return next((item for item in reversed(self.items) if item.key == key), None)


@dataclass
class Item:
    key: str | int
    start: int
    """Of its key, or its dash."""
    mark: int
    """Just after its colon or dash."""
    span: Span


def splice(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def next_line(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def begins_line(text: str, at: int) -> bool:
    return not text[line_start(text, at) : at].strip()


def margin(text: str, at: int) -> str:
    """The white space that opens this line."""
    line = text[line_start(text, at) : next_line(text, at)]
    return line[: len(line) - len(line.lstrip(" \t"))]


def add_lines(text: str, after: int, lines: str) -> str:
    """Below the line that holds `after`. A file without a final newline stays without."""
    at = next_line(text, after)
    return splice(text, at, at, f"{lines}\n" if text[:at].endswith("\n") or not text else f"\n{lines}")


def add_between_brackets(text: str, parent: Span, index: int, entry: str, gap: str = " ") -> str:
    """On a line of its own if its neighbour is. Later lines of `entry` are indented to match."""
    if not parent.items:
        return splice(text, parent.start + 1, parent.start + 1, entry)
    neighbour = parent.items[min(index, len(parent.items) - 1)]
    indent = margin(text, neighbour.start)
    if begins_line(text, neighbour.start):
        entry, gap = entry.replace("\n", f"\n{indent}"), f"\n{indent}"
    if index < len(parent.items):
        return splice(text, neighbour.start, neighbour.start, f"{entry},{gap}")
    end = neighbour.span.end
    if end == neighbour.mark:  # a key with no value, whose colon a comma may not touch
        text, end = splice(text, end, end, " "), end + 1
    if gap.startswith("\n") and (rest := _REST_OF_LINE.match(text, end)):
        return splice(add_lines(text, end, indent + entry + rest[1]), end, end, "" if rest[1] else ",")
    return splice(text, end, end, f",{gap}{entry}")


def remove_between_brackets(text: str, parent: Span, item: Item) -> str:
    index = parent.items.index(item)
    if len(parent.items) == 1:
        return splice(text, parent.start + 1, parent.end - 1, "")
    last = item is parent.items[-1]
    if begins_line(text, item.start) and (rest := _REST_OF_LINE.match(text, item.span.end)):
        text = splice(text, line_start(text, item.start), rest.end(), "")
        comma = _COMMA.match(text, parent.items[index - 1].span.end) if last and not rest[1] else None
        return splice(text, comma.end() - 1, comma.end(), "") if comma else text
    if last:
        return splice(text, parent.items[index - 1].span.end, item.span.end, "")
    return splice(text, item.start, parent.items[index + 1].start, "")
