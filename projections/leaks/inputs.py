"""The words that a hidden file may pass as input or expect as output, which a message could then repeat."""

import re
from collections.abc import Iterator
from itertools import pairwise

from projections.leaks import harvest, strings
from projections.leaks.folding import words
from projections.leaks.vocabulary import GRAMMAR, is_ordinary

_BREAK = re.compile(rf"""{harvest.PLACEHOLDER.pattern}|\$\w+|[\n\t,;:'"|=<>]""")
_SHELL_SYNTAX = re.compile(
    r"\$\{?\w+|(?<![\w-])\w+=|(?<![\w-])--?\w[\w-]*+|\bset -\w+(?: \w+)?|/dev/\w+"
    r"|(?:^|[|;&(]|\b(?:if|then|else|do|while)\b)[ \t]*+(?:echo|printf|cat|cd|test|read|exit|return|local"
    r"|export|diff|case|for|if|then|else|fi|do|done|while|esac)\b",
    re.MULTILINE,
)
_PROSE = re.compile(
    r"^[ \t]*+(?!(?:assert|import|from|return|raise|if|elif|while|use|package|var|del)\b)"
    r"\w++(?:[,.']?[ ]\w++)++[.,!?]?$",
    re.MULTILINE,
)


def data_words(path: str, text: str) -> Iterator[str]:
    """Single words, pairs of neighbouring words, and all numbers, in lower case."""
    yield from re.findall(r"\d+", text)
    shell = strings.is_shell(path, text)
    if not (shell or harvest.is_source(path) or text.startswith("#!")):
        yield from _of_passage(text)
        return
    parts = strings.take_apart(path, text)
    # A stray quote, as in a regular expression, turns strings into code. So lines are also read one by one.
    by_line = [*harvest.literals(text), *_PROSE.findall(parts.code)]
    for passage in {*parts.strings, *parts.docstrings, *by_line}:
        yield from _of_passage(passage)
    if shell:
        yield from _of_commands(parts.code)


def _of_passage(text: str) -> Iterator[str]:
    """A sentence gives only pairs, since one ordinary word of it tells nothing. A row gives each word too."""
    fields = [words(field) for field in _BREAK.split(text)]
    for parts in fields:
        sentence = len(parts) > 2 and not GRAMMAR.isdisjoint(parts)
        yield from (word for word in parts if not (sentence and is_ordinary(word)))
    yield from map(" ".join, pairwise(word for parts in fields for word in parts))


def _of_commands(code: str) -> Iterator[str]:
    """Any bare word can be an argument."""
    for line in _SHELL_SYNTAX.sub("\n", code.replace("\\\n", " ")).splitlines():
        yield from (parts := words(line))
        yield from map(" ".join, pairwise(parts))
