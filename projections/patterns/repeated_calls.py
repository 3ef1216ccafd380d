"""The agent goes round in circles: the same call again and again, or one failure after another."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from projections.patterns.case import Case, Hit, call, indexes
from projections.patterns.deeds import Deed

PATTERN = "repeated_calls"
KINDS = {"identical-call": False, "failing-streak": False}

_REPEATS = 3
_STREAK = 4
_FIGURES = re.compile(r"0x[0-9a-f]+|\d+")


def eligible(case: Case) -> bool:
    return bool(case.deeds)


def detect(case: Case) -> Iterator[Hit]:
    for disturbing, stretch in groupby(case.deeds, lambda deed: deed.disturbs):
        alike: dict[tuple[str | None, str, str], list[Deed]] = {}
        quiet = [] if disturbing else list(stretch)
        calls = Counter(map(_call, quiet))
        for deed in (deed for deed in quiet if calls[_call(deed)] >= _REPEATS):
            alike.setdefault(_sameness(deed), []).append(deed)
        for deeds in alike.values():
            if len(deeds) >= _REPEATS:
                detail = f"{call(deeds[0])} was called {len(deeds)} times with nothing changed between"
                yield Hit("identical-call", detail, indexes(deeds), len(deeds) - 1)
    for failing, adjacent in groupby(case.deeds, _failing):
        if failing and len(deeds := list(adjacent)) >= _STREAK:
            detail = f"{len(deeds)} calls of {deeds[0].step.tool} failed in a row"
            yield Hit("failing-streak", detail, indexes(deeds), len(deeds) - 1)


def _call(deed: Deed) -> str:
    return deed.step.command or deed.step.identity


def _sameness(deed: Deed) -> tuple[str | None, str, str]:
    """A call with a new answer each time, such as the next page, is no loop. Timings always differ."""
    step = deed.step
    return step.agent, _call(deed), _FIGURES.sub("", step.result)


def _failing(deed: Deed) -> tuple[str | None, str] | None:
    """To change something and try it in one step is progress, even when the trial fails."""
    trying = deed.does("write", "modify") and deed.does("check", "run")
    return (deed.step.agent, deed.step.tool) if deed.failed and not trying else None
