"""What came of a firing."""

from collections.abc import Mapping, Sequence

import msgspec

from ledger.events.schedules import Ending, Result


class Report(msgspec.Struct, frozen=True):
    result: Result
    text: str
    round: int | None = None
    ending: Ending | None = None
    """Why the schedule has no more to do."""
    facts: Mapping[str, object] = {}
    """Further keys of its notice."""
    breaches: Sequence[Mapping[str, object]] = ()
    """A notice for each."""
    informed: Sequence[str] = ()
    """Who heard of the breaches as they happened."""
