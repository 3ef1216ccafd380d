"""One module a format. Other packages add theirs under the entry point group `labledger.readers`."""

from functools import cache
from importlib.metadata import entry_points

from commands.ingest.readers import (
    bcode_report,
    bcode_session,
    table,
)
from commands.ingest.source import Reader
from ledger.errors import BadInput

GROUP = "labledger.readers"
EXPECTED = (
    "Expected a results table (CSV, TSV, JSON or JSON Lines, with `task` and `success`); a report of bcode, "
    "Harbor, Inspect or SWE-bench; or a transcript of bcode, ATIF, mini-swe-agent, SWE-agent, OpenHands, "
    "Claude Code or Codex."
)

# The first to recognise a file reads it, so the formats with the loosest shapes come last.
_OURS: tuple[Reader, ...] = (
    bcode_report,
    bcode_session,
    table,
)


@cache
def readers() -> tuple[Reader, ...]:
    """Other people's come first, so that one can take over a format."""
    added = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            reader = entry.load()
            for name in ("NAME", "HIDDEN", "recognises", "read"):
                getattr(reader, name)
        except Exception as error:
            raise BadInput(
                f"the reader {entry.value} cannot be loaded ({error!r}); mend or uninstall it"
            ) from None
        added.append(reader)
    return (*added, *_OURS)
