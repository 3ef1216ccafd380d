"""Error messages, word by word.

A message from the agent's own code is worth seeing, but it may repeat what a hidden test passed in, and the
test may have computed that. So a word stays only if there is a reason to think that it is not a value.
"""

import re
from collections.abc import Set
from itertools import pairwise

from projections.leaks import HIDDEN_DETAIL
from projections.leaks.folding import words
from projections.leaks.harvest import literals
from projections.leaks.vocabulary import GRAMMAR, is_ordinary

_RUNTIME_PHRASES = re.compile(
    r"No module named|cannot import name|has no attribute|is not defined|is not a (?:function|constructor)"
    r"|unsupported operand type\(s\)|object is not (?:callable|iterable|subscriptable)"
    r"|(?:division|divide|/) by zero"
    r"|got an unexpected keyword argument|required positional arguments?|positional arguments? but"
    r"|(?:list |string |tuple )?index out of (?:range|bounds)|out of bounds for length|invalid syntax"
    r"|maximum recursion depth exceeded|Maximum call stack size exceeded|No such file or directory"
    r"|Permission denied|command not found|Cannot find (?:module|package)"
    r"|cannot find (?:symbol|function|value)"
    r"|Cannot read properties of (?:undefined|null)|invalid memory address or nil pointer dereference"
    r"|assignment to entry in nil map|mismatched types|unresolved import|could not compile|undefined(?=:)"
    r"|attempt to \w{3,8} with overflow|on an? `(?:None|Err)` value|DID NOT RAISE|timed out|runtime error"
)
_TYPES = """NoneType None int str float bool bytes list dict tuple set undefined null nil object function
String i32 i64 u32 u64 usize f64 string Option Result unwrap Err"""
_ALWAYS = GRAMMAR.union(_TYPES.split(), "st")
_PIECE = re.compile(
    r"""(?<!\w)(?:'[^']*+'?|"[^"]*+"?|`[^`]*+`?)|\[[^\]]*+\]?|\{[^}]*+\}?|\s+|[^\s'"`\[{]+|."""
)
_EXPECTATION = re.compile(r"\b(?:expect(?:ed|ing)|want(?:ed)?|should (?:be|equal))\b:?", re.IGNORECASE)
_TOKEN = re.compile(r"\w+")
_RUN = re.compile(rf"{re.escape(HIDDEN_DETAIL)}(?:\W{{0,4}}{re.escape(HIDDEN_DETAIL)})+")
_LONGEST = 300


class Visible:
    """Code that the agent wrote or was given. Its words tell the optimizer nothing about a hidden test."""

    def __init__(self, text: str) -> None:
        tokens = _TOKEN.findall(text)
        self.tokens = frozenset(tokens)
        self.pairs = frozenset(pairwise(tokens))
        self._literals = frozenset(literals(text))

    def quotes(self, message: str) -> bool:
        """Whether the code has this very sentence, so that nothing was filled in."""
        return " " in message and message in self._literals


def runtime_phrases(message: str) -> str:
    """For a message that a hidden file may have written: only what a language's runtime always says."""
    found = list(dict.fromkeys(_RUNTIME_PHRASES.findall(message)))[:2]
    return found[0] if found == [message] else " ".join([*found, HIDDEN_DETAIL])


def safe_words(message: str, visible: Visible, hidden_words: Set[str]) -> str:
    """For a message from visible code: numbers, codes, and values in quotes or brackets are taken out."""
    message = message[:_LONGEST].rpartition(" ")[0] if len(message) > _LONGEST else message
    tokens = _TOKEN.findall(message)
    vouched = {token for pair in pairwise(tokens) if pair in visible.pairs for token in pair}
    vouched.update(_TOKEN.findall(" ".join(_RUNTIME_PHRASES.findall(message))))
    echoed = {token for pair in pairwise(tokens) if " ".join(pair).lower() in hidden_words for token in pair}
    recited = _recited(message, hidden_words, vouched)
    expectation = _EXPECTATION.search(message)

    def is_safe(token: str, enclosed: bool) -> bool:
        if token in _ALWAYS or (token in vouched and not token.isdecimal()):
            return True
        if token in echoed or any(word in hidden_words or word.isdecimal() for word in words(token)):
            return False
        plain = not enclosed and token.isalpha() and token[1:] == token[1:].lower()
        return token in visible.tokens or (plain and is_ordinary(token.lower()))

    def judged(match: re.Match[str]) -> str:
        piece = match[0]
        inside = _TOKEN.findall(piece)
        enclosed = piece[0] in "'\"`[{" or "=" in piece
        enclosed |= expectation is not None and match.start() >= expectation.end()
        bare = inside or not enclosed or len(piece) < 3 or piece.isspace()
        safe = bare and all(is_safe(token, enclosed) for token in inside)
        safe = safe and recited.isdisjoint(range(*match.span()))
        return piece if safe else HIDDEN_DETAIL

    return _RUN.sub(HIDDEN_DETAIL, _PIECE.sub(judged, message))


def _recited(message: str, hidden_words: Set[str], vouched: Set[str]) -> set[int]:
    """Where three words in a row follow a hidden file. There even `the` and `not` belong to the input."""
    tokens = list(_TOKEN.finditer(message))
    return {
        token.start()
        for three in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if all(f"{a[0]} {b[0]}".lower() in hidden_words for a, b in pairwise(three))
        for token in three
        if token[0] not in vouched
    }


def safe_source(line: str, hidden_words: Set[str]) -> str:
    """A line of visible code. A hidden test can write code too, so its long numbers and its words go."""

    def judged(match: re.Match[str]) -> str:
        telling = (word for word in words(match[0]) if not is_ordinary(word))
        return HIDDEN_DETAIL if any(w.isdecimal() or w in hidden_words for w in telling) else match[0]

    return re.sub(r""""[^"]*+"|'[^']*+'|\d+""", judged, line[:_LONGEST])
