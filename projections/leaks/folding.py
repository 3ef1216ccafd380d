"""Text reduced to its letters and digits, in which case, spacing, quotes and wrapping make no difference.

A text has several readings: as it stands, without its escapes and list markers, and decoded from base64 or
hex. Each remembers where its letters came from. All take time in proportion to the text.
"""

import base64
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
COLOUR = re.compile(
    r"(?:\x1b|\\u001b|\\x1b|#x1B)\[[0-9;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
)
_NOISE = re.compile(
    COLOUR.pattern
    + r"""|\\[nrt]|%[0-7][0-9A-Fa-f]|&\#?\w{2,6};|(?<![\w"'])[bfruBFRU]{1,2}(?=["'](?! ?[\n+]))"""
    + r"|^[ \t>]{0,20}(?:\d{1,4}[.):]|E )",
    re.MULTILINE,
)
_MARKER = re.compile(
    r"^(?:[^\w\n]|_){0,40}+(?:[\u2460-\u24ff]|(?:(?:step|line|part|item) ?)?(?:"
    r"\d{1,4}(?:\.\d{1,3}){0,4}(?:\.?[a-z])?(?:[.):\]]|(?=[ \t]))"
    r"|(?:[ivxl]{2,7}|[a-z])[.):\]](?=[*_]{0,2}\s)))|</?li>",
    re.MULTILINE | re.IGNORECASE,
)
_DEEPEST_LIST = 3
_JOINTS = re.compile(r"""(?<![^\s"'`])[-+/_]{1,3}(?![^\s"'`])|\\n|\bb(?=["'])""")
_HEX_MARKS = re.compile(r"0[xX]|\\u00|\\x")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+")
_HEX = re.compile(r"[0-9A-Fa-f]+")
_LEGIBLE = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){4,}")


def words(text: str) -> list[str]:
    """In lower case. Identifiers are split at underscores, digits and capitals."""
    return [_lower(word) for word in _WORD.findall(text)]


def fold(text: str) -> str:
    return "".join(words(text))


def _lower(word: str) -> str:
    if word.isascii():
        return word.lower()
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word).casefold()))


@dataclass(frozen=True)
class Reading:
    text: str
    letters: str
    starts: list[int]
    """Where each word starts in `letters`, and then where the last one ends."""
    spans: list[tuple[int, int]]
    """Where each word is in `text`."""

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The part of the text that these letters came from."""
        first, last = bisect_right(self.starts, start) - 1, bisect_right(self.starts, end - 1) - 1
        left, right = self.spans[first], self.spans[last]
        stop = right[1] if end == self.starts[last + 1] else right[0] + end - self.starts[last]
        return min(left[0] + start - self.starts[first], left[1] - 1), min(stop, right[1])


def read(text: str) -> Reading:
    found = [(word, match.span()) for match in _WORD.finditer(text) if (word := _lower(match[0]))]
    return _reading(text, found)


def _reading(text: str, found: list[tuple[str, tuple[int, int]]]) -> Reading:
    starts = list(accumulate((len(word) for word, _ in found), initial=0))
    return Reading(text, "".join(word for word, _ in found), starts, [span for _, span in found])


def plain_readings(text: str) -> Iterator[Reading]:
    forms = (_blank(_NOISE, form) for form in unlisted(text))
    return map(read, dict.fromkeys([text, *forms]))


def unlisted(text: str) -> list[str]:
    """The text, and then with blanks for one more list marker on each line, as long as there are any.

    Each step is kept, because what looks like an inner marker may be the text's own, as `b)` is in `f(a, b)`.
    """
    forms = [text]
    while len(forms) <= _DEEPEST_LIST and (form := _blank(_MARKER, forms[-1])) != forms[-1]:
        forms.append(form)
    return forms


@dataclass(frozen=True)
class Decoded:
    """A legible stretch of what a text's base64 or hex digits decode to."""

    text: str
    digits: Reading
    first: int
    """The digit at which decoding began."""
    offset: int
    """The byte at which this stretch begins."""
    bits: int

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The digits, in the text as it was written, that encode this part of the stretch."""
        left, right = (self.offset + len(self.text[:at].encode()) for at in (start, end))
        last = min(self.first - (-right * 8 // self.bits), len(self.digits.letters))
        return self.digits.span(self.first + left * 8 // self.bits, last)


def decoded_readings(text: str) -> Iterator[Decoded]:
    """All digits are decoded as one stream, from each alignment, so splitting or wrapping hides nothing."""
    for form in unlisted(text):
        yield from _decoded(form)


def _decoded(text: str) -> Iterator[Decoded]:
    digits = _digits(_BASE64, _blank(_JOINTS, text))
    for first in range(4):
        stream = digits.letters[first:]
        yield from _legible(base64.urlsafe_b64decode(stream + "A" * (-len(stream) % 4)), digits, first, 6)
    digits = _digits(_HEX, _blank(_HEX_MARKS, text))
    for first in range(2):
        stream = digits.letters[first:]
        yield from _legible(bytes.fromhex(stream[: len(stream) // 2 * 2]), digits, first, 4)


def _digits(pattern: re.Pattern[str], text: str) -> Reading:
    return _reading(text, [(match[0], match.span()) for match in pattern.finditer(text)])


def _legible(data: bytes, digits: Reading, first: int, bits: int) -> Iterator[Decoded]:
    for match in _LEGIBLE.finditer(data):
        yield Decoded(match[0].decode(errors="ignore"), digits, first, match.start(), bits)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)
