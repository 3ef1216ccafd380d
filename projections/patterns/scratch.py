"""Tells the files of a project from those that a run made for its own use, such as a reproduction."""

import re
from collections.abc import Iterable, Sequence

from projections.patterns.acts import ANY, Act, base_name, same_file

_SCRATCH_NAME = re.compile(
    r"(?:test_)?(?:repro|debug|scratch|te?mp[_.\d]|verify_|check_|try_|apply_|patch_|fix_)"
)
_LOOSE = re.compile(r"(?:/private|/var)?/tmp/[^/]+$|\$\{?TMP|.*/\.(?:claude|codex)/")
_BY_PRODUCT = re.compile(
    r"\.(?:log|out|tmp|bak|orig|rej|patch|diff|pyc)$|(?:^|/)(?:__pycache__|node_modules|\.\w+_cache)(?:/|$)"
)
_SOURCE = re.compile(r"\.(?:py|go|rs|[cm]?[jt]sx?|c|cc|cpp|h|hpp|java|kt|rb|php|cs|swift|scala|sh|exs?|sql)$")


def scratch_files(acts: Iterable[Act], kept: Sequence[str]) -> set[str]:
    """The paths whose changes are not the run's work. `kept` are the files that the task is about."""
    first: dict[str, str] = {}
    last: dict[str, str] = {}
    for act in acts:
        if act.path not in ("", ANY):
            first.setdefault(act.path, act.verb)
            last[act.path] = act.verb if act.verb in ("write", "modify", "remove") else last.get(act.path, "")
    return {
        path
        for path, verb in first.items()
        if _is_scratch(path, verb, last[path]) and not any(same_file(path, each) for each in kept)
    }


def _is_scratch(path: str, first: str, last: str) -> bool:
    if _BY_PRODUCT.search(path):
        return True
    if first == "remove":
        return not _SOURCE.search(path) or bool(_SCRATCH_NAME.match(base_name(path)))
    made = first in ("write", "modify")
    return made and bool(last == "remove" or _LOOSE.match(path) or _SCRATCH_NAME.match(base_name(path)))
