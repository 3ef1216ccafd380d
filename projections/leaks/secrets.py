"""What a set of tasks keeps secret, and where a text gives it away."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from projections.leaks import harvest, inputs
from projections.leaks.folding import Reading, decoded_readings, fold, plain_readings, read, unlisted, words
from projections.leaks.harvest import Kind, Secret
from projections.leaks.vocabulary import is_ordinary

_ANCHORS = (24, 12, 6, 3, 1)
_LONGEST = 200
"""Longer secrets are looked for in pieces, which bounds the work done at any one place in a text."""
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_SPLICE = re.compile(
    rf"[{_QUOTES}][\s+.,\\]{{0,80}}[{_QUOTES}]|[\u00ad\u200b-\u200d\u2060]|(?<=[-_])\s{{1,80}}"
)
_TASK_BEFORE = re.compile(
    r"\btask(?:[ _]?(?:id|name))?s?(?: (?:is|named|called))?[\s:=/*#]{1,6}\Z", re.IGNORECASE
)
_TASK_AFTER = re.compile(r"\*{0,2} task\b", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One task. What its prompt or its fixture shows is no secret, except its id."""

    hidden: Mapping[str, bytes]
    id: str = ""
    answers: tuple[str, ...] = ()
    solution: Mapping[str, bytes] = field(default_factory=dict)
    prompt: str = ""
    fixture: Callable[[], Mapping[str, bytes]] = dict
    """Called at most once, and only when a text holds something that may be this task's secret."""


class Leak(NamedTuple):
    kind: Kind
    start: int
    end: int
    task: str
    encoded: bool = False


class Secrets:
    """Build it once for many texts: that costs time in proportion to the hidden files."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._tasks = [_Task(source) for source in sources]
        self._owners: dict[str, dict[Secret, list[_Task]]] = {}
        self._lengths: dict[str, set[int]] = {}
        for task in self._tasks:
            for secret in dict.fromkeys(task.secrets()):
                for letters in _pieces(fold(secret.text)):
                    self._owners.setdefault(letters, {}).setdefault(secret, []).append(task)
                    anchor = next(size for size in _ANCHORS if size <= len(letters))
                    self._lengths.setdefault(letters[:anchor], set()).add(len(letters))

    def find(self, text: str) -> list[Leak]:
        """Every leak, in order. Leaks may overlap. Time is in proportion to the text."""
        found = {leak for reading in plain_readings(text) for leak in self._written(reading)}
        found.update(self._encoded(text))
        return sorted(found, key=lambda leak: (leak.start, -leak.end, leak))

    def find_excerpts(self, text: str) -> Iterator[Leak]:
        """The lines of a text that are part of a longer hidden line. Reads all hidden text for each."""
        for match in re.finditer(r"[^\n]+", text):
            for line in map(str.strip, unlisted(match[0])):
                if harvest.is_significant(line) and len(letters := fold(line)) >= 16:
                    keeping = (t for t in self._tasks if letters in t.letters and not t.shows(letters))
                    if task := next(keeping, None):
                        yield Leak("line", *match.span(), task.source.id)
                        break

    def holds(self, text: str) -> bool:
        """Whether a hidden file has these words in a row. Reads all hidden text."""
        letters = fold(text)
        return any(letters in task.letters for task in self._tasks)

    @cached_property
    def paths(self) -> frozenset[str]:
        """Of all hidden files, whether or not their names are secret."""
        return frozenset(path for task in self._tasks for path in task.texts)

    @cached_property
    def lines(self) -> frozenset[str]:
        """Every hidden line, folded."""
        texts = (text for task in self._tasks for text in task.texts.values())
        return frozenset(fold(line) for text in texts for line in text.splitlines()) - {""}

    @cached_property
    def data_words(self) -> frozenset[str]:
        """What hidden files may pass as input or expect as output: words, pairs of words, and numbers."""
        files = {file for task in self._tasks for file in task.texts.items()}
        return frozenset(word for path, text in files for word in inputs.data_words(path, text))

    def _at(self, letters: str, start: int) -> Iterator[str]:
        for anchor in _ANCHORS:
            for length in self._lengths.get(letters[start : start + anchor], ()):
                if (candidate := letters[start : start + length]) in self._owners:
                    yield candidate

    def _leaks(self, letters: str, counts: Callable[[Secret], bool]) -> Iterator[tuple[Kind, str]]:
        for secret, tasks in self._owners[letters].items():
            if counts(secret):
                keeping = (task for task in tasks if secret.kind == "task" or not task.shows(letters))
                if task := next(keeping, None):
                    yield secret.kind, task.source.id

    def _written(self, reading: Reading) -> Iterator[Leak]:
        ends = set(reading.starts)
        for at in reading.starts[:-1]:
            for letters in self._at(reading.letters, at):
                if at + len(letters) in ends or len(letters) >= 40:
                    start, end = reading.span(at, at + len(letters))
                    for kind, task in self._leaks(letters, _Use(reading.text, start, end).counts):
                        yield Leak(kind, start, end, task)

    def _encoded(self, text: str) -> Iterator[Leak]:
        for stretch in decoded_readings(text):
            reading = read(stretch.text)
            # Digits before the encoded text decode to letters too, so a secret may start anywhere.
            for at in range(len(reading.letters) - 3):
                for letters in self._at(reading.letters, at):
                    if len(letters) >= 4:
                        start, end = stretch.span(*reading.span(at, at + len(letters)))
                        for kind, task in self._leaks(letters, lambda _: True):
                            yield Leak(kind, start, end, task, encoded=True)


def _pieces(letters: str) -> Iterator[str]:
    if len(letters) > _LONGEST:
        yield from (letters[at : at + _LONGEST] for at in range(0, len(letters) - _LONGEST, _LONGEST))
    if letters:
        yield letters[-_LONGEST:]


class _Use(NamedTuple):
    """A place in a text that has a secret's letters."""

    text: str
    start: int
    end: int

    def counts(self, secret: Secret) -> bool:
        written = _SPLICE.sub("", self.text[self.start : self.end])
        before, after = self.text[max(self.start - 30, 0) : self.start], self.text[self.end : self.end + 30]
        alone = not re.search(r"\w\Z", before) and not re.match(r"\w", after)
        if secret.kind == "value" and not re.search(r"[^\W\d_]", secret.text):
            return alone and _same_number(written, secret.text)
        if not secret.everyday:
            return not _is_accident(written, secret.text)
        if written.isdecimal() and re.search(r"\n[ \t]*\Z", before) and after.startswith((".", ")")):
            return False  # a list's numbering
        if before.endswith(tuple(_QUOTES)) and after.startswith(tuple(_QUOTES)):
            return True
        if secret.kind == "task" and alone and (_TASK_BEFORE.search(before) or _TASK_AFTER.match(after)):
            return True
        if secret.text.endswith("/") and secret.kind == "name" and alone and "/" in before[-1:] + after[:1]:
            return True
        marks = set(re.findall(r"\W", written))
        joined = marks <= {"-", *re.findall(r"[^\w\s]", secret.text)}
        if secret.kind == "name" and marks == {" "}:
            return _reads_as_name(written, secret.text)
        compound = len(words(secret.text)) > 1 and len(secret.text) > 2
        return alone and joined and compound and secret.kind != "value"


def _is_accident(written: str, secret: str) -> bool:
    """Whether ordinary words only happen to spell a one-word secret, as `with (item)` does `withitem`."""
    apart = re.findall(r"[^\W_]+", written.lower())
    return (
        secret.isalpha()
        and secret.islower()
        and len(apart) > 1
        and all(len(word) > 2 and is_ordinary(word) for word in apart)
    )


def _reads_as_name(written: str, name: str) -> bool:
    """`test empty input` is advice, not `test_empty_input`. Spaces count only in a title that has them."""
    return written == name and len(words(name)) > 2


def _same_number(written: str, number: str) -> bool:
    """`1,234` is 1234, but `1.234` and `12, 34` are not. Six digits in a row are no accident."""
    bare = [re.sub(r"[\s_]|,(?=\d{3})|^\W+|\W+$", "", each[:_LONGEST]) for each in (written, number)]
    return bare[0] == bare[1] or (len(fold(number)) >= 6 and len(words(written)) <= len(words(number)) + 1)


class _Task:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.texts = {path: _text(data) for path, data in source.hidden.items()}
        self._shown: dict[str, bool] = {}

    def secrets(self) -> Iterator[Secret]:
        yield from harvest.of_task_id(self.source.id)
        for answer in self.source.answers:
            yield from harvest.of_answer(answer)
        for path, text in self.texts.items():
            yield from harvest.of_path(path)
            yield from harvest.of_hidden_file(path, text)
        for path, data in self.source.solution.items():
            yield from harvest.of_solution_file(path, _text(data))

    @cached_property
    def letters(self) -> str:
        return " ".join(fold(line) for text in self.texts.values() for line in text.splitlines())

    def shows(self, letters: str) -> bool:
        """Whether the agent is given these letters, as whole words."""
        if letters not in self._shown:
            self._shown[letters] = any(
                letters in folded and _has_words(text, letters) for text, folded in self._public
            )
        return self._shown[letters]

    @cached_property
    def _public(self) -> list[tuple[str, str]]:
        fixture = self.source.fixture()
        texts = [self.source.prompt, *fixture, *map(_text, fixture.values())]
        return [(text, _fold_quickly(text)) for text in texts]


_NOT_ALPHANUMERIC = bytes(byte for byte in range(128) if not chr(byte).isalnum())


def _fold_quickly(text: str) -> str:
    return text.encode().translate(None, _NOT_ALPHANUMERIC).lower().decode() if text.isascii() else fold(text)


def _has_words(text: str, letters: str) -> bool:
    if letters.isdecimal() and len(letters) < 6:
        return letters in map(fold, re.findall(r"\d+(?:[._]\d+)*", text))
    reading = read(text)
    edges = set(reading.starts)
    places = (match.start() for match in re.finditer(f"(?={letters})", reading.letters))
    return len(letters) >= 40 or any(at in edges and at + len(letters) in edges for at in places)


def _text(data: bytes) -> str:
    """Empty for a binary file."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    return "" if b"\0" in data[:8000] else data.decode("utf-8-sig", "replace")
