"""Numbers that tell an answer in another shape: whole lists, hexadecimal, and other spellings."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from http import HTTPStatus
from itertools import pairwise

_FEWEST_DIGITS = 8
_LONGEST_LIST = 12
"""A longer list is looked for in pieces."""

_NUMBER = r"(?<![\w.])-?\d{1,20}+(?:\.\d{1,20}+)?+(?!\w|\.\d)"
_ROW = rf"{_NUMBER}(?:[ \t,;|\"']++{_NUMBER}){{2,}}+"
_COLUMN = rf"{_NUMBER}(?:[\s,;|\"']++{_NUMBER}){{2,}}+"
_FLAT = r"""[\d\s,.:"'-]"""
_TABLE = rf"[\[({{](?:{_FLAT}|[\[({{]{_FLAT}*+[\])}}])++[\])}}]"
_LISTS = [re.compile(pattern, re.ASCII) for pattern in (_ROW, _COLUMN, _TABLE)]
_HEXADECIMAL = re.compile(r"\b0[xX]((?:_?[0-9A-Fa-f]){1,64}+)")

_WELL_KNOWN = [
    [n for n in range(2, 300) if all(n % d for d in range(2, n))],
    [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9],
    [1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880],
]
_STATUSES = frozenset(map(int, HTTPStatus))


def spellings(number: str) -> Iterator[str]:
    """A fraction as people also write it: `0.0725` as `.0725` and `7.25%`, and `1250.5` as `1250.50`."""
    if not (match := re.fullmatch(r"-?([0-9]{1,20})\.([0-9]{1,20})", number)):
        return
    whole, part = match[1], match[2].rstrip("0")
    yield from (f"{whole}.{each}" for each in (part, part.ljust(2, "0")) if part)
    if whole == "0" and len(part) > 3:
        yield f".{part}"
    if whole == "0" and len(part) > 2:
        yield f"{int(part[:2])}.{part[2:]}%"


def telling_lists(text: str) -> Iterator[str]:
    """Rows, columns and bracketed tables of three numbers or more, unless anyone might write them."""
    for run in dict.fromkeys(run for pattern in _LISTS for run in pattern.findall(text)):
        numbers = re.findall(_NUMBER, run, re.ASCII)
        last = max(len(numbers) - _LONGEST_LIST, 0)
        for at in [*range(0, last, _LONGEST_LIST), last]:
            piece = numbers[at : at + _LONGEST_LIST]
            if len(piece) >= 3 and _digits(piece) >= _FEWEST_DIGITS and not _is_familiar(piece):
                yield ", ".join(piece)


def telling_hexadecimals(text: str) -> Iterator[str]:
    """The digits of each, unless it is short, a mask such as `0x7FFF`, or a count such as `0x1234`."""
    for written in _HEXADECIMAL.findall(text):
        digits = written.replace("_", "").lower()
        mask = len(digits.strip("0f")) <= 2 or len(set(digits)) <= 2
        if len(digits.lstrip("0")) >= 4 and not mask and digits not in "0123456789abcdef":
            yield digits


def _digits(numbers: Sequence[str]) -> int:
    """How much there is to guess. Zeros at either end and repeats add nothing, and a year adds little."""
    bare = {re.sub(r"\D", "", number) for number in numbers}
    return sum(1 if re.fullmatch(r"19[7-9]\d|20[0-3]\d", each) else len(each.strip("0")) for each in bare)


def _is_familiar(written: Sequence[str]) -> bool:
    numbers = [Fraction(number) if "." in number else int(number) for number in written]
    if _STATUSES.issuperset(numbers) or all(map(_is_binary, numbers)):
        return True
    return _follows_a_rule(numbers) or _follows_a_rule(numbers[::-1])


def _is_binary(number: Fraction | int) -> bool:
    return isinstance(number, int) and min(number.bit_count(), (number + 1).bit_count()) <= 1


def _follows_a_rule(numbers: Sequence[Fraction | int]) -> bool:
    """Equal steps, squares and cubes, equal ratios, Fibonacci's rule, or a well-known series."""
    steps = numbers
    for _ in range(3):
        steps = [b - a for a, b in pairwise(steps)]
        if len(steps) > 1 and len(set(steps)) == 1:
            return True
    triples = list(zip(numbers, numbers[1:], numbers[2:], strict=False))
    if all(a * c == b * b for a, b, c in triples):
        return True
    if len(triples) > 1 and all(a + b == c for a, b, c in triples):
        return True
    places = ((series, at) for series in _WELL_KNOWN for at, n in enumerate(series) if n == numbers[0])
    return any(series[at : at + len(numbers)] == numbers for series, at in places)
