"""The counts and verdicts in a line of a test runner's output. Nothing else of the line is carried over."""

import re
from collections.abc import Set

from projections.leaks import HIDDEN_NAME

_THINGS = (
    r"(?:(?:sub)?test(?:s|\(s\))?|(?:check|(?:test )?case|item|example|assertion|spec|suite|file|run)s?)"
)
_OUTCOMES = (
    r"(?:passed|failed|passing|failing|skipped|ignored|pending|todo|xfailed|xpassed|deselected|measured"
    r"|filtered out|successful|aborted|errored|(?:previous )?errors?|failures?|warnings?|had failures|skips"
    r"|mismatch(?:es)?)"
)
_NUMBER = r"\d{1,5}(?![\w-]|[.,]\d)"
_SHARE = rf"{_NUMBER}(?:(?:/| of +| out of ){_NUMBER})?"
_TALLY = re.compile(
    rf"(?<![\w.:=+-])(?:(?:ran|running|collected|failed|passed) {_SHARE} {_THINGS}(?: of {_NUMBER})?"
    rf"|{_SHARE} (?:{_THINGS} )?{_OUTCOMES}(?!: \d)"
    rf"|{_THINGS} (?:run|failed|passed): {_SHARE})(?!\w)",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    rf"\b(?:{_OUTCOMES}|{_THINGS}|pass|fail|cancelled|run|total|exit (?:status|code))"
    rf"(?:[:=] *| +| \(){_SHARE}"
    rf"|\b{_SHARE} (?:total|{_THINGS}|tests found)\b",
    re.IGNORECASE,
)
_LONE_FIGURE = re.compile(
    rf"^[#\u2139] \w+:? +\d+$|\b(?:{_OUTCOMES}|tests|snapshots|exit (?:status|code))[:= (]+\d"
    r"|\d tests\b",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?<!\d )\b(?:case|check|test|item|row|input|value|for|with) #?\d+", re.IGNORECASE)
"""`case 7 failed` names a case, perhaps by its input, and counts nothing."""
_DURATION = re.compile(r"\b\d{1,6}(?:\.\d{1,9})? ?(?:m?s|sec|seconds)\b|\(\d:\d\d:\d\d\)")
_CONNECTIVES = re.compile(
    rf"\b(?:{_THINGS}|{_OUTCOMES}|ok|fail|pass|result|results|summary|finished|in|of|and|there|was|were"
    r"|looks|like|you|interrupted|during|collection|snapshots|expected(?= failures)|info|total"
    r"|time|elapsed)\b",
    re.IGNORECASE,
)
_COMPARES = re.compile(
    r"""["'`]|[!=]=(?!=)|\b(?:expect|want|got|actual|should|receiv|left|right)""", re.IGNORECASE
)
_FIXED = re.compile(
    r"(?:FAIL|FAILED|PASS|PASSED|OK|FAILURES!!!|Result: (?:FAIL|PASS)|BUILD (?:FAILURE|FAILED|SUCCESS\w{0,3})"
    r"|Traceback \(most recent call last\):|no tests ran|NO TESTS RAN|No tests found|1\.\.\d{1,4}$"
    r"|Test suite failed to run|All tests (?:passed|successful)|Segmentation fault|Killed|timed out"
    r"|During handling of the above exception, another exception occurred:"
    r"|The above exception was the direct cause of the following exception:)"
)
_NAME = HIDDEN_NAME
_VERDICTS = [
    (re.compile(pattern), rebuilt)
    for pattern, rebuilt in (
        (r"\w+ \([\w.]+\).* \.\.\. (ok|FAIL|ERROR|skipped)\b", rf"{_NAME} ({_NAME}.{_NAME}) ... \1"),
        (r"test .* \.\.\. (ok|FAILED|ignored)\b", rf"test {_NAME} ... \1"),
        (r".* \.\.\. ?(ok|FAIL|FAILED|ERROR)$", rf"{_NAME} ... \1"),
        (r"(FAIL|ERROR): \w+ \([\w.]+\)", rf"\1: {_NAME} ({_NAME}.{_NAME})"),
        (r"--- (FAIL|PASS|SKIP): ", rf"--- \1: {_NAME}"),
        (r"FAIL\s.*(\[(?:build|setup) failed\])", r"FAIL \1"),
        (r"(not ok|ok)(?:\s+\d|\s+-|\t|  |$)", rf"\1 {_NAME}"),
        (r"_+ ERROR (collecting|at setup of|at teardown of) ", rf"ERROR \1 {_NAME}"),
        (r"_{2,} .* _{2,}$|_ [^_].* _$|\d{1,4}\) \S|● ", _NAME),
        ("([\u2713\u2714\u2715\u2716\u2717\u00d7]) (?!failing tests)", rf"\1 {_NAME}"),
        (r"\[?(FAIL|FAILED|ERROR|PASS|PASSED)\b", rf"\1 {_NAME}"),
        (r"(?:#\s+)?(Failed (?:test|example))\b", rf"\1 {_NAME}"),
        (r"[^-+>\"'=].*[ :](FAIL|FAILED|PASS|PASSED|ERROR)(?:[ :]|$)", rf"{_NAME} \1"),
        (r".*\b(Assertion) .*\bfailed\b", r"\1 failed"),
    )
]


def summary(line: str, hidden_numbers: Set[str]) -> str | None:
    """What is safe to say of a line, if it gives counts or a verdict."""
    counted, judged = _xml_counts(line) or _counts(line, hidden_numbers), _verdict(line)
    if counted and judged and counted != line.strip("=! "):
        # A test's title may hold a number, but a script may well end with `FAILED: 2 of 5 checks failed`.
        return f"{judged} {counted}" if re.match(r"\W*(?:FAIL|ERROR|PASS)", line) else judged
    return counted or judged


def _counts(line: str, hidden_numbers: Set[str]) -> str | None:
    """The line, if it is nothing but counts; or the counts alone, if it compares no values."""
    if line.startswith(("-", "+", ">")) and not line.startswith("--"):
        return None
    line = line.strip("=!_-\u23af ")
    if re.fullmatch(
        r"(?:FAIL|FAILED|ERROR|[Ee]rror|[Ff]ail(?:ure)?|[Tt]otal|[Cc]ase|[Tt]est|[Cc]heck)\W+\d+\W*", line
    ):
        return None  # a bare number after a label is as likely a value
    line = _NUMBERED.sub("?", line)
    tallies = _TALLY.findall(line)
    rest = re.sub(r"(?<=\0) \(\d{1,5}\)$", "", _TALLY.sub("\0", line))
    figures = _FIGURE.findall(rest)
    if any(len(number) > 2 and number in hidden_numbers for number in re.findall(r"\d+", " ".join(figures))):
        return ", ".join(tallies) or None
    rest = _CONNECTIVES.sub("", _DURATION.sub("", _FIGURE.sub("", rest)))
    counted = tallies or len(figures) > 1 or _LONE_FIGURE.search(line)
    if counted and not rest.strip("\0 \t,.:;/|()[]#*!\u2139"):
        return line
    before, _, after = line.partition(tallies[-1]) if tallies else (line, "", "")
    if _COMPARES.search(before + re.split(r"[,;:(]", after)[0]):
        return None
    found = [*tallies, *(figures if len(figures) > 1 else ())]
    return ", ".join(each for each in found if not re.search(r"\d{4}", each)) or None


def _xml_counts(line: str) -> str | None:
    found = re.findall(r'\b(?:tests|failures|errors|skipped)="\d{1,5}"', line)
    return " ".join(found) if line.startswith("<testsuite") and found else None


def fixed_phrase(line: str) -> str | None:
    """What a runner always says in the same words."""
    line = line.lstrip("=!*_\u25cf ").rstrip("= ")
    match = _FIXED.match(line)
    alone = match and (match.end() == len(line) or " " in match[0])
    return match[0] if match and alone else None


def _verdict(line: str) -> str | None:
    """A test's verdict, with a placeholder for its name, parameters and description."""
    for pattern, rebuilt in _VERDICTS:
        if match := pattern.match(line):
            return match.expand(rebuilt)
    return None
