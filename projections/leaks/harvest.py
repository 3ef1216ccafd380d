"""The names, lines and values in a hidden file that would give it away. No language is parsed."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from projections.leaks import numerals, strings
from projections.leaks.folding import fold, words
from projections.leaks.vocabulary import GRAMMAR, LAYOUT, SCAFFOLDING, is_ordinary

Kind = Literal["task", "name", "line", "value"]

SHORTEST_LINE = 24
SOURCE_SUFFIXES = (
    "py|pyi|go|rs|js|jsx|mjs|cjs|ts|tsx|mts|cts|java|kt|rb|pl|pm|t|sh|bash|c|cc|cpp|h|hpp|cs|php|swift"
)


class Secret(NamedTuple):
    kind: Kind
    text: str
    everyday: bool = False
    """Its words are so ordinary that it counts only where it is used as a name, or quoted."""


_SOURCE_FILE = re.compile(rf"[\w./-]{{1,200}}\.(?:{SOURCE_SUFFIXES})")
_CONVENTIONAL = re.compile(
    r"(?:__init__|__main__|conftest|setup|main|mod|lib|index)\.\w+|\w+\.config\.\w+|\..*|go\.(?:mod|sum)"
    r"|(?:package|package-lock|tsconfig)\.json|(?:cargo|pyproject)\.toml|(?:pytest|tox)\.ini|pom\.xml"
    r"|makefile|readme(?:\.\w+)?|requirements\.txt",
    re.IGNORECASE,
)
_IMPORT = re.compile(r"(?:import|from \S+ import|use|package|extern crate|#include)\s|.{0,80}\brequire\(")
_LITERAL = re.compile(r""""((?:[^"\\\n]|\\.){0,400}+)"|'((?:[^'\\\n]|\\.){0,400}+)'|`([^`\n]{0,400}+)`""")
PLACEHOLDER = re.compile(r"\\[nrt]|%[-+#.\d]{0,6}[sdvqfrx]|\$?\{[\w.:!?()\[\]]{0,60}\}")
_TOKEN = re.compile(r"[^\W_]++(?:[-_.@][^\W_]++)*+")
_DEFINED = re.compile(r"\b(?:def|class|fn|function|void|sub|fun|func(?: \([^()\n]{1,80}\))?)[ \t]+(\w+)")
_MARKED_TEST = re.compile(r"(?:#\[(?:\w+::)?test\]|@Test\b)[^{]{0,300}?\b(?:fn|void|fun)[ \t]+(\w+)")
_TITLE = re.compile(
    r"""\b(?:it|test|describe|suite|context|Run|subtest|DisplayName)(?:\.\w+)?"""
    r"""[( ]\s{0,40}(["'`])(.{1,300}?)\1"""
)
_ASSERTED = re.compile(r"(?:self\.|assert\.)?(?:assert\w*!?|expect|if)[ (](.*)")
_VENDORED = ("node_modules", "vendor", "site-packages")
_CODE_MARKS = re.compile(r"[(){}\[\]=;$]")
_COMMENT = re.compile(r"\s(?:#|//)\s")


def of_task_id(id: str) -> Iterator[Secret]:
    parts = words(id)
    if parts:
        brief = sum(len(part) > 2 for part in parts) < 3
        yield Secret("task", id, len(fold(id)) < 3 or (brief and all(map(is_ordinary, parts))))


def of_answer(answer: str) -> Iterator[Secret]:
    parts = words(answer)
    if len(answer) >= 6 and parts:
        yield Secret("value", answer, len(parts) == 1 and is_ordinary(parts[0]))
    else:
        yield from _value(answer)


def of_path(path: str) -> Iterator[Secret]:
    file = PurePosixPath(path)
    for folder in takewhile(lambda name: name not in _VENDORED, file.parts[:-1]):
        yield from _folder(folder)
    if _CONVENTIONAL.fullmatch(file.name):
        return
    for name in dict.fromkeys([file.name, file.stem, file.name.partition(".")[0]]):
        parts = words(name)
        if len(parts) > 1 or not all(map(is_ordinary, parts)):
            yield from _name(name)


def of_hidden_file(path: str, text: str) -> Iterator[Secret]:
    yield from _names(text)
    for line in significant_lines(text):
        yield Secret("line", line)
        yield from _fragments(line)
    yield from _values(path, text)


def of_solution_file(path: str, text: str) -> Iterator[Secret]:
    """A solution is ordinary code, so a line counts only if it has a word or a number of its own."""
    for line in significant_lines(text):
        if not all(map(is_ordinary, words(line))) or len(fold(line)) >= 2 * SHORTEST_LINE:
            yield Secret("line", line)
    yield from (value for value in _values(path, text) if not value.everyday)


def significant_lines(text: str) -> Iterator[str]:
    return (line for line in map(str.strip, text.splitlines()) if is_significant(line))


def is_significant(line: str) -> bool:
    """Whether a stripped line is long enough to count, and is not what any test might hold."""
    if len(line) < SHORTEST_LINE:
        return False
    parts = words(line)
    if _IMPORT.match(line) and all(map(is_ordinary, parts)):
        return False
    return sum(map(len, parts)) >= 8 and not SCAFFOLDING.issuperset(parts)


def literals(text: str) -> Iterator[str]:
    return (match[1] or match[2] or match[3] or "" for match in _LITERAL.finditer(text))


def has_ordinary_name(path: str) -> bool:
    """Whether anyone might call a file so, as with `utils.py`."""
    return all(secret.everyday for secret in of_path(PurePosixPath(path).name))


def is_source(path: str) -> bool:
    return bool(_SOURCE_FILE.fullmatch("x" + PurePosixPath(path).suffix))


def _name(name: str) -> Iterator[Secret]:
    parts = words(name)
    if len(fold(name)) >= 4 and not {"test", "tests", "case", "main", "set", "up"}.issuperset(parts):
        brief = len(parts) <= 3 and len(fold(name)) < 18
        yield Secret("name", name, brief and all(map(is_ordinary, parts)))


def _folder(name: str) -> Iterator[Secret]:
    """Skills are named as folders are, so `edge_cases` and `error_handling` are nobody's secret."""
    parts = words(name)
    own = {word for word in parts if len(word) > 2 and word not in LAYOUT and word not in GRAMMAR}
    distinctive = len(own) >= 3 or not all(map(is_ordinary, own))
    if distinctive and len(fold(name)) >= 4 and not name.startswith("."):
        yield Secret("name", f"{name}/", everyday=len(own) < 3 or len(parts) < 4)


def _names(text: str) -> Iterator[Secret]:
    for name in _DEFINED.findall(text):
        parts = words(name)
        tests = {"test", "tests", "cases", "spec", "suite"}.intersection(parts[:1] + parts[-1:])
        if tests or (len(parts) >= 3 and not SCAFFOLDING.issuperset(parts)) or _is_rare(parts):
            yield from _name(name)
        if parts[:1] == ["test"] and len(parts) > 4:
            yield Secret("name", " ".join(parts[1:]))
    for name in [*_MARKED_TEST.findall(text), *(title for _, title in _TITLE.findall(text))]:
        if len(words(name)) > 1:
            yield from _name(name)


def _is_rare(parts: list[str]) -> bool:
    return len(parts) > 1 and not all(map(is_ordinary, parts))


def _fragments(line: str) -> Iterator[Secret]:
    """The line without its comment, the comment, and what the line asserts."""
    code, *comments = _COMMENT.split(line, maxsplit=1)
    yield from (Secret("line", part) for part in (code, *comments) if is_significant(part))
    if (match := _ASSERTED.match(code)) and len(parts := words(match[1])) >= 4:
        telling = any(part.isdecimal() for part in parts) or len(match[1]) >= SHORTEST_LINE
        if telling and len(fold(match[1])) >= 10 and not SCAFFOLDING.issuperset(parts):
            yield Secret("line", match[1])


def _values(path: str, text: str) -> Iterator[Secret]:
    lines = [line.strip() for line in text.splitlines()]
    source = is_source(path) or text.startswith("#!")
    imports = {line for line in lines if source and _IMPORT.match(line)}
    modules = {word for line in imports for word in _TOKEN.findall(line)}
    for line in dict.fromkeys(lines):
        if line in imports:
            continue
        pieces = [piece for literal in literals(line) for piece in PLACEHOLDER.split(literal)]
        if not source and len(line) < SHORTEST_LINE:
            pieces.append(line)
        tokens = _TOKEN.findall(PLACEHOLDER.sub(" ", line))
        for piece in [*pieces, *filter(_is_code, tokens)]:
            if piece not in modules and not _SOURCE_FILE.fullmatch(piece):
                yield from _value(piece.strip())
    if source:
        yield from (value for piece in _unquoted(path, text) for value in _value(piece))
    yield from (Secret("value", numbers) for numbers in numerals.telling_lists(text))
    for digits in numerals.telling_hexadecimals(text):
        yield from _hexadecimal(digits)


def _unquoted(path: str, text: str) -> Iterator[str]:
    """Data with no quotes on its own line. Longer lines are secrets already, as lines."""
    parts = strings.take_apart(path, text)
    lines = [line.strip() for string in parts.strings if "\n" in string for line in string.splitlines()]
    found = [line for line in lines if len(line) < SHORTEST_LINE and not _CODE_MARKS.search(line)]
    if strings.is_shell(path, text):
        found += map(str.strip, strings.echoed(parts.code))
    return (piece for piece in found if not _IMPORT.match(piece) and not _SOURCE_FILE.fullmatch(piece))


def _hexadecimal(digits: str) -> Iterator[Secret]:
    """As written, in decimal, and bare if it is too long to be a word such as `facade`."""
    yield from (Secret("value", f"0x{each}") for each in (digits, digits.lstrip("0")))
    if len(digits) >= 8:
        yield Secret("value", digits)
    if len(decimal := str(int(digits, 16))) >= 6:
        yield from _value(decimal)


def _is_code(token: str) -> bool:
    """Whether a bare word is a number or a code such as `AB-1234`, and not an identifier."""
    return any(part.isdecimal() and not is_ordinary(part) for part in words(token)) or _is_decimal(token)


def _is_decimal(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(?:[.,_]\d+)+", text)) and _is_telling(text)


def _is_telling(number: str) -> bool:
    """Three digits make a fraction such as `0.0725` or `19.99` an answer, though 725 and 1999 are not."""
    digits = fold(number)
    return not is_ordinary(digits) or (number.count(".") == 1 and len(digits.strip("0")) >= 3)


def _value(text: str) -> Iterator[Secret]:
    parts, letters = words(text), fold(text)
    if letters.isdecimal():
        if _is_telling(text):
            yield from (Secret("value", each) for each in (text, *numerals.spellings(text)))
    elif len(letters) < (5 if text.isascii() else 3) or SCAFFOLDING.issuperset(parts):
        return
    elif not all(map(is_ordinary, parts)) or len(parts) >= 5 or _is_label(text, parts):
        yield Secret("value", text)
    elif len(parts) > 1 and len(letters) >= 10:
        yield Secret("value", text, everyday=True)


def _is_label(text: str, parts: list[str]) -> bool:
    """Such as `GOLD-17`: an ordinary word and a small number, which together are not ordinary."""
    standard = parts[0] in ("utf", "sha", "base", "iso", "latin", "int", "uint", "float", "python", "http")
    return not standard and bool(re.fullmatch(r"[A-Za-z][A-Za-z_-]{1,40}[-_]\d{2,}[\w-]*", text))
