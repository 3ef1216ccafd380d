"""The text that a source file holds as data: strings of any length, here-documents and a shell's bare words.

Only quotes and comments are told apart, by the file's suffix. Time is in proportion to the text.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple


class Parts(NamedTuple):
    strings: list[str]
    """Without their quotes."""
    docstrings: list[str]
    code: str
    """What is left, without comments. Each string is there as a pair of quotes."""


def _between(mark: str, *, lines: bool = True, escapes: bool = True) -> str:
    """A string that is never closed runs to the end, so no text is read twice."""
    stop = mark if lines else rf"{mark}|\n"
    escape = r"\\.|" if escapes else ""
    return rf"{mark}((?:{escape}(?!{stop}).)*+)(?:{mark})?"


def _syntax(comment: str, *strings: str) -> re.Pattern[str]:
    return re.compile("|".join([f"(?P<comment>{comment})", *strings]), re.DOTALL)


_HASH = r"(?<![^\s;])#[^\n]*+"
_SLASHES = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_SHORT = (_between('"', lines=False), _between("'", lines=False))
_LONG = (_between('"'), _between("'"))
_WORD_LISTS = (
    rf"(?:%[wWqQi]|(?<![\w$@%&>])q[qw]? ?)\{left}([^\{right}]*+)" for left, right in ("()", "[]", "{}", "//")
)
_SHELL = _syntax(_HASH, r"\\(?=['\"]).", _between('"'), _between("'", escapes=False))
_PYTHON = _syntax(r"#[^\n]*+", _between('"""'), _between("'''"), *_SHORT)
_SCRIPT = _syntax(_HASH, r"\n__(?:DATA|END)__\n(.*)", *_WORD_LISTS, *_LONG)
_BRACES = _syntax(_SLASHES, _between('"""'), r'\bR"\w{0,16}\((.*?)(?:\)\w{0,16}"|\Z)', _between("`"), *_SHORT)
_SYNTAXES = {
    ".py": _PYTHON,
    ".go": _syntax(_SLASHES, _between("`", escapes=False), *_SHORT),
    ".rs": _syntax(_SLASHES, r"'\\?.'", r'\bb?r#{1,8}"(.*?)(?:"#|\Z)', _between('"')),
    ".cs": _syntax(_SLASHES, _between('"""'), "@" + r'"((?:""|[^"])*+)"?', *_SHORT),
    ".php": _syntax(f"{_HASH}|{_SLASHES}", *_LONG),
} | dict.fromkeys((".rb", ".pl", ".pm", ".t"), _SCRIPT)
_INTERPRETERS = {"python": ".py", "ruby": ".rb", "perl": ".pl", "php": ".php"}
_HERE = re.compile(r"""<<[<~-]?[ \t]{0,4}["'\\]?(\w{1,80})""")
_BEFORE_DOCSTRING = re.compile(r"(?:\A|:|#[^\n]*)\s*^[ \t]*[ru]?\Z", re.MULTILINE)
_ECHOED = re.compile(r"(?:\becho(?: -[neE]+)?|<<<)[ \t]++(\w[\w \t.,:-]*+)(?=[|;>)&\n]|\Z)")


def is_shell(path: str, text: str) -> bool:
    suffix = PurePosixPath(path).suffix
    return suffix in (".sh", ".bash", ".zsh", ".bats") or bool(
        re.match(r"#!.{0,80}\b(?:ba|da|k|z)?sh\b", text)
    )


def take_apart(path: str, text: str) -> Parts:
    syntax = _syntax_of(path, text)
    text = text.replace("\r\n", "\n")
    strings: list[str] = []
    docstrings: list[str] = []
    if syntax in (_SHELL, _SCRIPT, _SYNTAXES[".php"]):
        strings, text = _here_documents(text)

    def taken(match: re.Match[str]) -> str:
        if match["comment"] or not match.lastindex:
            return " "
        before = text[max(match.start() - 200, 0) : match.start()]
        documents = syntax is _PYTHON and "\n" in match[0] and _BEFORE_DOCSTRING.search(before)
        (docstrings if documents else strings).append(match[match.lastindex])
        return '""'

    return Parts(strings, docstrings, syntax.sub(taken, text))


def echoed(code: str) -> Iterator[str]:
    """What a shell script prints or feeds to a program without quoting it."""
    return (match[1] for match in _ECHOED.finditer(code))


def _syntax_of(path: str, text: str) -> re.Pattern[str]:
    if is_shell(path, text):
        return _SHELL
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    named = (suffix for name, suffix in _INTERPRETERS.items() if name in first)
    return _SYNTAXES.get(next(named, PurePosixPath(path).suffix), _BRACES)


def _here_documents(text: str) -> tuple[list[str], str]:
    """Their bodies, and the text without them. With no line to end it, `<<` is a shift."""
    lines = text.split("\n")
    marks = [line.strip(" \t;,)") for line in lines]
    last = {mark: at for at, mark in enumerate(marks)}
    bodies, rest, at = [], [], 0
    while at < len(lines):
        rest.append(lines[at])
        at += 1
        for mark in _HERE.findall(rest[-1]):
            if last.get(mark, -1) >= at:
                end = marks.index(mark, at)
                bodies.append("".join(f"{line}\n" for line in lines[at:end]))
                at = end + 1
    return bodies, "\n".join(rest)
