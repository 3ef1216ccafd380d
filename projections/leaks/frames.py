"""The lines of a stack trace or a compiler's report that say where in which file."""

import posixpath
import re
from collections.abc import Set
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from projections.leaks.folding import words
from projections.leaks.harvest import SOURCE_SUFFIXES, has_ordinary_name

Origin = Literal["hidden", "library", "visible"]


class Frame(NamedTuple):
    path: str
    line: str
    function: str
    message: str
    """What follows it on the same line."""
    leads: bool
    """It comes before the error that it belongs to, as in Python. Most languages put it after."""
    shown: str
    """Its own words, with the message left off."""

    @property
    def in_stack(self) -> bool:
        """Whether it has the form of a stack trace's line, which little else has."""
        return self.shown.startswith(("at ", "File "))


_AT = rf"(?P<path>(?:file://)?[\w./@~+-]{{1,300}}\.(?:{SOURCE_SUFFIXES}))"
_LINE = r"(?P<line>\d{1,6})"
_PLACE = rf"{_AT}:{_LINE}(?::\d{{1,4}})?"
_FUNCTION = r"(?P<function>[\w.$<>/]{1,200})"
_PATTERNS = [
    (re.compile(pattern), leads, shown)
    for pattern, leads, shown in (
        (rf'File "(?P<path>[^"]{{1,300}})", line {_LINE}(?:, in {_FUNCTION})?', True, 'File "{0}", line {1}'),
        (rf"{_PLACE}: in {_FUNCTION}$", True, 'File "{0}", line {1}'),
        (rf"{_PLACE}:in [`'](?P<function>[\w#. ]{{1,80}})'(?:: (?P<message>.*))?", False, "{0}:{1}"),
        (rf"{_PLACE}$", True, "{0}:{1}"),
        (rf"(?:\[ERROR\] )?{_PLACE}:(?: (?P<message>.*))?$", False, "{0}:{1}"),
        (rf"{_AT}\({_LINE},\d+\): (?P<message>.*)", False, "{0}:{1}"),
        (rf"{_AT}: (?:line )?{_LINE}: (?P<message>.*)", False, "{0}:{1}"),
        (rf"(?:at )?(?:async |new )?{_FUNCTION}(?: \[as \w+\])? ?\({_PLACE}\)", False, "at {0}:{1}"),
        (rf"(?:at (?:async )?|--> |\u276f (?:{_FUNCTION} )?){_PLACE}", False, "at {0}:{1}"),
        (rf"\t{_PLACE}(?: \+0x[0-9a-f]+)?$", False, "at {0}:{1}"),
        (rf"(?P<message>.*) at {_AT} line {_LINE}[.,]", False, "{0} line {1}"),
    )
]
_LIBRARY = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|\.deps|lib/python[\d.]+|rustc|\.cargo|\.rustup|pkg/mod"
    r"|gems|go[\d.-]*/src|perl5?|perl-base|_testmain\.go)(?:/|$)|^<frozen"
)
_LIBRARY_FUNCTION = re.compile(
    r"(?:java|javax|jdk|sun|junit|kotlin|org\.(?:junit|opentest4j|hamcrest|assertj|apache))\."
)
_SOURCE = re.compile(_AT)
_STAGING = re.compile(r"[._]?(?:te?mp.*|dist|build|out|target|cache|compiled|hidden)|\.\.\..*|\.\.|~")
"""A folder that files are copied or compiled into, or that a runner has shortened."""


def parse_frame(line: str) -> Frame | None:
    for pattern, leads, shown in _PATTERNS:
        if match := pattern.match(line):
            found = {name: text or "" for name, text in match.groupdict().items()}
            path, function = found["path"].removeprefix("file://"), found.get("function", "")
            function = "" if _looks_computed(function) else function
            text = shown.format(path, found["line"]) + (f", in {function}" if function else "")
            return Frame(path, found["line"], function, found.get("message", ""), leads, text)
    return None


def origin_of(frame: Frame, line_before: str, hidden: Set[str]) -> Origin:
    """When in doubt, hidden: so is code that has no file, and the end of a hidden path that was wrapped."""
    if _LIBRARY.search(frame.path) or _LIBRARY_FUNCTION.match(frame.function):
        return "library"
    file = _file(frame.path)
    if not _SOURCE.fullmatch(str(file).replace(" ", "_")) or _looks_computed(file.stem):
        return "hidden"
    unwrapped = line_before[-300:] + frame.path
    for path in map(PurePosixPath, hidden):
        if _is_namesake(file, path) and not _is_elsewhere(file, path):
            return "hidden"
        tails = (tail for tail in (path.name, str(path)) if len(tail) > len(frame.path))
        if any(map(unwrapped.endswith, tails)):
            return "hidden"
    return "visible"


def has_namesake(frame: Frame, hidden: Set[str]) -> bool:
    """Whether a hidden file has this file's name, in whatever folder."""
    file = _file(frame.path)
    return any(_is_namesake(file, PurePosixPath(path)) for path in hidden)


def _file(printed: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(printed.replace("\\", "/")).lstrip("/"))


def _is_namesake(file: PurePosixPath, hidden: PurePosixPath) -> bool:
    return file.name == hidden.name or (hidden.suffix in (".ts", ".tsx", ".mts") and hidden.stem == file.stem)


def _is_elsewhere(file: PurePosixPath, hidden: PurePosixPath) -> bool:
    """Whether their folders tell the two apart. Their roots are unknown, so both are read from the end."""
    parts = words(hidden.stem)
    if {"test", "tests", "spec"}.intersection(parts[:1] + parts[-1:]) and not has_ordinary_name(hidden.name):
        return False  # more likely a copy than a coincidence
    for printed, own in zip(reversed(file.parent.parts), reversed(hidden.parent.parts), strict=False):
        if printed.lower() != own.lower():
            return not _STAGING.fullmatch(printed)
    return False


def _looks_computed(name: str) -> bool:
    """A test can print a value in the shape of a frame, or name a file or a function after one."""
    return bool(re.search(r"\d{3}", name)) or (name.isupper() and len(name) > 3)
