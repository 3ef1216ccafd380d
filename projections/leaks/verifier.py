"""A verifier's output, rebuilt from what is known to be safe.

Counts, verdicts, error types, and the frames and messages of files that are not hidden are written out
again. Every other line is dropped, so a runner that is not understood gives nothing away.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import msgspec

from projections.leaks import HIDDEN_DETAIL, HIDDEN_LINE, HIDDEN_NAME, summaries
from projections.leaks.folding import COLOUR, fold, words
from projections.leaks.frames import Frame, Origin, has_namesake, origin_of, parse_frame
from projections.leaks.harvest import SHORTEST_LINE, has_ordinary_name
from projections.leaks.messages import Visible, runtime_phrases, safe_source, safe_words
from projections.leaks.scrubbing import scrub_text
from projections.leaks.secrets import Secrets
from projections.leaks.vocabulary import is_ordinary

_LONGEST_LINE = 600
_PACKAGE = r"(?:[a-z_][\w$]{0,60}\.){0,8}"
_ERROR = re.compile(
    r"""(?:Caused by: |=> |Exception in thread "[^"]*" |Uncaught |name: ')?"""
    rf"(?P<type>{_PACKAGE}(?:[A-Z][\w$.]{{0,80}})?(?:Error|Exception|Failure|Interrupt))"
    r"(?: \[\w{1,60}\])?(?:: ?(?P<message>.*)|'?$)"
)
_ANY_TYPE = re.compile(rf"(?P<type>{_PACKAGE}[A-Z][a-z][A-Za-z.]{{1,80}})(?:: ?(?P<message>.*)|$)")
_NATIVE_ERROR = re.compile(
    r"(?P<type>panic|fatal error|error(?:\[E\d{4}\])?): (?!test failed)(?P<message>.*)"
)
_PANIC = re.compile(r"thread '.*?'(?: \(\d+\))? panicked at (?:'(?P<message>.*)', )?(?P<place>\S+?):?$")
_SUMMED_UP = re.compile(r"(?P<verdict>FAILED|ERROR) \S.*? - (?P<error>.*)")
_XML_FAILURE = re.compile(r'<(?:failure|error) .*?\b(?:type|message)="([\w.]{1,200}(?:Error|Failure))\b')
_AFTER_CAPTURE = re.compile(r"={3,} .* ={3,}$|_+ .* _+$|E   \w|\d+ (?:failed|passed|errors?)\b.* in [\d.]+s")
_ASSERTS = re.compile(r"Assert|Comparison|Expect|Mismatch|MultipleFailures")
_DETAIL = re.compile(r"(?:#\s+)?(?:expected|received|actual|got|want|left|right)\b|expect\(", re.IGNORECASE)
_MARGIN = re.compile(r"(?:[>E] |>? *\d+ *\|)\s*")


@dataclass
class _Item:
    kind: Literal["note", "boundary", "frame", "error"]
    text: str
    """What is safe to say: for an error, its type."""
    message: str = ""
    origin: Origin | None = None
    leads: bool = False
    source: str = ""
    namesake: str = ""
    """A frame's path, if only its folder tells it from a hidden file."""


def scrub_output(output: str, secrets: Secrets, visible: str = "") -> str:
    """What an optimizer may see of a verifier's output, in time proportional to it.

    `visible` is code that the agent wrote or was given, such as its diff. It lets more words of the
    agent's own error messages through.
    """
    reader = _Reader(secrets)
    for line in _lines(output):
        reader.take(line)
    items = reader.items
    _hide_copies(items, secrets)
    _attribute(items)
    shown = (
        f"{item.text}\n{item.source}" for item in items if item.kind == "frame" and item.origin == "visible"
    )
    known = Visible("\n".join([visible, *shown]))
    rebuilt: list[str] = []
    for item in items:
        for line in _render(item, known, secrets):
            if rebuilt[-1:] != [line] or item.kind == "boundary":
                rebuilt.append(line)
    if not rebuilt and output.strip():
        rebuilt = [HIDDEN_DETAIL]
    files = {item.namesake for item in items if item.namesake and has_ordinary_name(item.namesake)}
    return scrub_text("".join(f"{line}\n" for line in rebuilt), secrets, keep_files=files)


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    output: str = ""


def _lines(output: str) -> Iterator[str]:
    """Without colour, and out of the wrapping of JUnit XML, exception groups and `go test -json`."""
    if "<testsuite" in output:
        output = re.sub(r"<(?:failure|error) [^<>]*>", "\n\\g<0>\n", output)
        output = html.unescape(
            re.sub(r"&#\d{8,}", "", output).replace("<![CDATA[", "\n").replace("><", ">\n<")
        )
        output = re.sub(r"</(?:failure|error)>|\]\]>", "\n", output)
    if "Exception Group Traceback" in output:
        output = re.sub(r"(?m)^ {1,40}\| ", "", output)
    for line in _unwrapped(COLOUR.sub("", output).splitlines()):
        if line.startswith('{"Time"'):
            try:
                line = msgspec.json.decode(line, type=_GoEvent).output
            except (ValueError, RecursionError):
                continue
        if len(line) > _LONGEST_LINE:
            line = line[:_LONGEST_LINE].rpartition(" ")[0] + " ?"
        yield re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", line).rstrip()


def _unwrapped(lines: list[str]) -> list[str]:
    """Undoes a terminal's hard wrapping, which shows as many full lines that end in the middle of a word."""
    width = max(map(len, lines), default=0)
    broken = sum(len(a) == width and a[-1:].isalnum() and b[:1].islower() for a, b in pairwise(lines))
    if width < 16 or broken < 3 or sum(len(line) == width for line in lines) < len(lines) / 5:
        return lines
    # A line that only happens to be full is joined to the next. That must not swallow a rule with the counts.
    joined = "".join(line if len(line) == width else f"{line}\n" for line in lines)
    return re.sub(r"(?<=[^=\s])(?====+ )", "\n", joined).splitlines()


class _Reader:
    """Sorts lines into items. It remembers only what the next line's meaning depends on."""

    def __init__(self, secrets: Secrets) -> None:
        self.items: list[_Item] = []
        self._secrets = secrets
        self._before = ""
        self._awaited: Literal["source", "message"] | None = None
        self._within: Literal["traceback", "message", "diff", "captured"] | None = None
        self._marked = ""
        """The line that pytest marked with `>`. Its file is named further down."""

    def take(self, raw: str) -> None:
        awaited, self._awaited = self._awaited, None
        line = raw.strip()
        if not line or self._is_quoted(raw):
            pass
        elif awaited == "message":
            self.items[-1].message = line
        elif raw == "E" or raw.startswith("E  "):
            self._pytest_error(raw[1:].strip())
        elif awaited == "source" and raw.startswith("    ") and not parse_frame(line):
            self.items[-1].source = line
        elif not (self._located(raw, line) or self._raised(raw, line)):
            self._other(raw, line)
        self._before = raw

    def _is_quoted(self, raw: str) -> bool:
        """Whether the line is in a diff, or in what pytest captured. It could look like anything."""
        if re.match(r"-{3,} Captured ", raw):
            self._within = "captured"
        elif self._within == "captured":
            if _AFTER_CAPTURE.match(raw):
                self._within = None
        elif raw.startswith("@@ "):
            self._within = "diff"
        elif self._within == "diff" and not raw.startswith(("+", "-", " ")):
            self._within = None
        return self._within in ("captured", "diff")

    def _pytest_error(self, line: str) -> None:
        first = not self._before.startswith("E ") and self._before != "E"
        if self._within == "message" and not first:
            return
        if line.startswith('File "') and (frame := parse_frame(line)):
            self._frame(frame)
        elif re.match(r"assert\b", line):
            self._error("AssertionError", line)
        elif match := _ERROR.match(line) or (_ANY_TYPE.match(line) if first else None):
            self._error(match["type"], match["message"])

    def _located(self, raw: str, line: str) -> bool:
        if match := _PANIC.match(line):
            self._boundary("")
            if frame := parse_frame(match["place"]):
                self._frame(frame)
            self._error(f"thread '{HIDDEN_NAME}' panicked", match["message"])
            self._awaited = None if match["message"] else "message"
            return True
        if _ERROR.match(line) or not (frame := parse_frame(raw if raw.startswith("\t/") else line)):
            return False
        # An expected value can look like a frame, as when the program under test is a linter.
        quoted = self._within == "message" and raw != line
        if frame.in_stack or not (quoted or self._secrets.holds(f"{frame.path} {frame.line}")):
            self._frame(frame)
        return True

    def _raised(self, raw: str, line: str) -> bool:
        if match := _SUMMED_UP.match(line):
            self._boundary(f"{match['verdict']} {HIDDEN_NAME}")
            if error := _ERROR.match(match["error"]):
                self._error(error["type"], error["message"])
            return True
        if match := _XML_FAILURE.match(line):
            self._boundary("")
            self._error(match[1], "")
            return True
        if line.startswith("name: '") and self.items and self.items[-1].text == "error":
            # TAP gives the message, and further down the type.
            match = _ERROR.match(line)
            self.items[-1].text = match["type"] if match else "error"
            return True
        match = _ERROR.match(line) or _NATIVE_ERROR.match(line)
        if not match and self._within == "traceback" and raw == line:
            match = _ANY_TYPE.match(line)
        if match and not self._is_hidden(line):
            message = match["message"] or ""
            self._error(match["type"], message[1:-1] if re.match("error: ['\"]", line) else message)
        return bool(match)

    def _other(self, raw: str, line: str) -> None:
        if raw.startswith(">   "):
            self._marked = line[1:].strip()
        elif said := summaries.fixed_phrase(line):
            self._boundary(said)
        elif self._is_hidden(line):
            if len(line) >= SHORTEST_LINE:
                self.items.append(_Item("note", f"    {HIDDEN_LINE}"))
        elif said := summaries.summary(line, self._secrets.data_words):
            self._boundary(said)
        elif _DETAIL.match(line):
            self._within = "message"
            self.items.append(_Item("note", f"    {HIDDEN_DETAIL}"))

    def _is_hidden(self, line: str) -> bool:
        margin = _MARGIN.match(line)
        return fold(line[margin.end() if margin else 0 :]) in self._secrets.lines

    def _boundary(self, text: str) -> None:
        self.items.append(_Item("boundary", text))
        self._within, self._marked = None, ""

    def _error(self, type: str, message: str | None) -> None:
        self.items.append(_Item("error", type, message or ""))
        self._within = "message"

    def _frame(self, frame: Frame) -> None:
        origin = origin_of(frame, self._before, self._secrets.paths)
        item = _Item("frame", frame.shown, origin=origin, leads=frame.leads)
        if origin == "visible" and has_namesake(frame, self._secrets.paths):
            item.namesake = frame.path
        repeats = (
            self._within == "message"
            and bool(_ANY_TYPE.fullmatch(frame.message))
            and ":" not in frame.message
        )
        self.items.append(item)
        if frame.leads:
            self._awaited, self._within = "source", "traceback"
        else:
            item.source, self._marked = self._marked, ""
        if repeats:  # pytest names the type again, after the place
            self._within = None
        elif match := _ERROR.match(frame.message):
            self.items.append(
                _Item("error", match["type"], match["message"] or "", origin, namesake=item.namesake)
            )
        elif frame.message:
            item.message = frame.message
            self._within = "message" if origin == "hidden" else None


def _hide_copies(items: list[_Item], secrets: Secrets) -> None:
    """A file that has a hidden file's name and shows a hidden line is that file, wherever it now is."""
    copies = {item.namesake for item in items if item.namesake and fold(item.source) in secrets.lines}
    for item in items:
        if item.namesake in copies:
            item.origin, item.namesake = "hidden", ""


def _attribute(items: list[_Item]) -> None:
    """An error comes from its innermost frame outside libraries: the last before it, or the first after."""
    leading: Origin | None = None
    waiting: _Item | None = None
    for item in items:
        if item.kind == "boundary":
            leading = waiting = None
        elif item.kind == "error":
            item.origin = item.origin or leading
            leading, waiting = None, item if item.origin is None else None
        elif item.kind == "frame" and item.origin != "library":
            if item.leads:
                leading = item.origin
            elif waiting:
                waiting.origin = item.origin
            waiting = None


def _render(item: _Item, visible: Visible, secrets: Secrets) -> Iterator[str]:
    if item.kind == "error":
        type = _safe_type(item.text, visible, secrets)
        message = _message(item, visible, secrets)
        yield f"{type}: {message}" if message else type
    elif item.kind != "frame":
        yield from filter(None, [item.text])
    elif item.origin == "hidden":
        yield f"  at {HIDDEN_NAME}" + (f": {runtime_phrases(item.message)}" if item.message else "")
        if item.source:
            yield f"    {HIDDEN_LINE}"
    elif item.origin == "visible":
        yield f"  {item.text}" + (f": {_message(item, visible, secrets)}" if item.message else "")
        if item.source:
            hidden = fold(item.source) in secrets.lines
            yield f"    {HIDDEN_LINE if hidden else safe_source(item.source, secrets.data_words)}"


def _message(item: _Item, visible: Visible, secrets: Secrets) -> str:
    if not item.message:
        return ""
    if item.origin == "visible" and visible.quotes(item.message):
        return item.message
    if (item.kind == "error" and _ASSERTS.search(item.text)) or item.message.startswith("assertion "):
        return HIDDEN_DETAIL
    if item.origin == "visible":
        return safe_words(item.message, visible, secrets.data_words)
    return runtime_phrases(item.message)


def _safe_type(type: str, visible: Visible, secrets: Secrets) -> str:
    """A line that a test printed can look like an error, so a type's odd words need a source."""
    if " " in type or type.startswith("error"):
        return type
    package, _, name = type.rpartition(".")
    if name not in visible.tokens and not all(word.isalpha() and is_ordinary(word) for word in words(name)):
        odd = [word for word in words(name) if not is_ordinary(word)]
        if any(word in secrets.data_words or word.isdecimal() for word in odd):
            return f"{HIDDEN_NAME} error"
    return type if re.match(r"(?:java|org|junit|json|decimal|subprocess)\b", package) else name
