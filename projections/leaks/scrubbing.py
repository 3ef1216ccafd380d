"""Taking secrets out of free text: diffs, messages, traces and rejection reasons.

This removes what the hidden files are known to hold. A verifier can print more than that, so its output
goes through `projections.leaks.verifier` instead.
"""

import re
from collections.abc import Collection, Iterator, Mapping

from projections.leaks import HIDDEN_DETAIL, HIDDEN_LINE, HIDDEN_NAME
from projections.leaks.secrets import Leak, Secrets

PLACEHOLDERS = {"name": HIDDEN_NAME, "line": HIDDEN_LINE, "value": HIDDEN_DETAIL}
_PLACED = re.compile("|".join(map(re.escape, PLACEHOLDERS.values())))
_CUT = "\n[cut]\n"


def scrub_text(
    text: str, secrets: Secrets, *, keep_values: bool = False, keep_files: Collection[str] = ()
) -> str:
    """The text with a placeholder for each hidden name, line and value. Task ids stay.

    `keep_files` are the paths of visible files, whose names stay even if a hidden file has the same.
    """
    pieces, done = [], 0
    kept = {
        at
        for path in keep_files
        for match in re.finditer(re.escape(path), text)
        for at in range(match.end() - len(path.rpartition("/")[2]), match.end())
    }
    for leak in _leaks(text, secrets):
        if keep_values and leak.kind == "value":
            continue
        if leak.kind == "name" and kept.issuperset(range(leak.start, leak.end)):
            continue
        if leak.start >= done:
            pieces += [text[done : leak.start], PLACEHOLDERS[leak.kind]]
        done = max(done, leak.end)
        if leak.kind == "line":
            done += len(text[done : done + 8]) - len(text[done : done + 8].lstrip("\"'`)]};:"))
    return "".join([*pieces, text[done:]])


def scrub_and_cap(text: str, secrets: Secrets, limit: int, *, keep_end: bool = False) -> str:
    """At most `limit` characters. Scrubbing comes first, so that the cut leaves no part of a secret."""
    clean = scrub_text(text, secrets)
    if len(clean) <= limit:
        return clean
    room = max(limit - len(_CUT), 0)
    capped = _CUT.lstrip() + clean[len(clean) - room :] if keep_end else clean[:room] + _CUT.rstrip()
    # A cut can turn the start of a longer word into a secret.
    return scrub_text(capped, secrets)[:limit]


def leaks_in_view(view: object, secrets: Secrets, place: str = "$") -> list[str]:
    """Where a finished document of lists, mappings and strings still holds a secret. None is quoted."""
    if isinstance(view, str):
        return [f"{place}: {PLACEHOLDERS[kind]}" for kind in sorted({x.kind for x in _leaks(view, secrets)})]
    found = []
    if isinstance(view, Mapping):
        for key, item in view.items():
            inner = f"{place}.{scrub_text(str(key), secrets)}"
            found += leaks_in_view(key, secrets, inner) + leaks_in_view(item, secrets, inner)
    elif isinstance(view, list | tuple):
        for index, item in enumerate(view):
            found += leaks_in_view(item, secrets, f"{place}[{index}]")
    return found


def _leaks(text: str, secrets: Secrets) -> Iterator[Leak]:
    """A hidden file may well be called `hidden_test.py`, so a placeholder's own words never count."""
    masked = _PLACED.sub(lambda match: "\u01c2" * len(match[0]), text)
    return (leak for leak in secrets.find(masked) if leak.kind != "task")
