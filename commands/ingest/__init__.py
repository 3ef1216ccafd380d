"""`lab ingest`: reports and transcripts of any known format become runs.

finding -> parsing (readers, in workers) -> joins -> merging -> recording
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from commands.ingest.fields import total
from commands.ingest.finding import PassedOver, Sent, open_regular
from commands.ingest.known import READ_MODELS, find_run, recorded_runs
from commands.ingest.merging import merge, without_transcript
from commands.ingest.parsing import Found, Options
from commands.ingest.readers import EXPECTED
from commands.ingest.readers.table import usage_figures
from commands.ingest.reading import Gathered, gather
from commands.ingest.recording import append_new
from commands.ingest.regrading import Regrade
from commands.ingest.source import Names
from commands.ingest.spool import Spool
from commands.inputs.text import decode_text
from commands.lab import Lab
from commands.progress import Advance
from ledger.blobs import Content
from ledger.errors import BadInput
from ledger.values.harness import File
from ledger.values.runs import Figures, Run
from ledger.values.units import dollars

__all__ = ["READ_MODELS", "find_run", "ingest", "read", "read_usage", "record", "recorded_runs"]

_LARGEST_USAGE = 2**20


class Reading(msgspec.Struct, frozen=True):
    runs: list[Run]
    reports: list[File]
    contents: list[Content]
    """Every blob that `runs` and `reports` name."""
    passed_over: list[PassedOver] = []
    found: list[Found] = []
    """What each file said, for `record`."""


class Totals(msgspec.Struct, frozen=True):
    """A figure is summed over the runs that have it, and is None if none does."""

    runs: int
    passed: int
    ungraded: int
    skipped: int
    """They never ran, and count in no other figure."""
    model_calls: int | None
    tool_calls: int | None
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost: float | None
    unmeasured: dict[str, int]
    """For each figure that only some runs have, how many lack it."""


class Summary(msgspec.Struct, frozen=True):
    totals: Totals
    """Of the inputs named, new or not."""
    added: int
    revised: int
    """Known runs that gained a transcript, a verdict or a figure."""
    formats: dict[str, int]
    """How many files with runs each reader read."""
    passed_over: list[PassedOver]


class Ingested(msgspec.Struct, frozen=True):
    summary: Summary
    runs: list[Run]
    """Those of the inputs named, as they now stand in the ledger."""
    reports: list[File]


def ingest(
    lab: Lab,
    paths: Sequence[Path | Sent],
    *,
    columns: Names | None = None,
    where: Names | None = None,
    sessions: Sequence[Path | Sent] = (),
    secrets: Sequence[str] = (),
    regrade: bool = False,
    replaces: Sequence[Path | Sent] = (),
    within: Path | None = None,
    advance: Advance | None = None,
    recording: Advance | None = None,
) -> Ingested:
    """Read everything, then record what is new. Contents wait on disk; only figures are held in memory.

    Raises BadInput, with nothing appended, if a file named outright cannot be read, or if none can.
    `replaces` names the reports that are being regraded. For `within`, see `read`. `advance` hears how
    many files are read, and then `recording` how many runs are appended.
    """
    options = Options(dict(columns or {}), dict(where or {}), tuple(secrets))
    with Spool() as spool:
        gathered = gather(paths, sessions, options, spool, lab.warn, within, advance)
        if not gathered.files and not gathered.summaries:
            first = "".join(f" {each.path}: {each.reason}." for each in gathered.passed_over[:3])
            names = ", ".join(map(str, paths))
            raise BadInput(f"{names}: there is no report or transcript to read.{first} {EXPECTED}")
        totals = _totals(gathered)
        earlier = gather(replaces, (), options, spool, lambda _: None, within).reports
        replaced = frozenset(file.blob.digest for file in earlier) if replaces else None
        regrading = Regrade(replaced) if regrade or replaces else None
        change = append_new(lab, gathered.found, spool, regrading, recording)
    formats: dict[str, int] = {}
    for reader, _ in {(each.part.reader, each.file.path): None for each in gathered.found}:
        formats[reader] = formats.get(reader, 0) + 1
    passed_over = sorted(gathered.passed_over, key=lambda each: each.path)
    summary = Summary(totals, change.added, change.revised, formats, passed_over)
    return Ingested(summary, change.runs, gathered.reports)


def read(
    paths: Sequence[Path | Sent],
    *,
    warn: Callable[[str], None],
    columns: Names | None = None,
    where: Names | None = None,
    sessions: Sequence[Path | Sent] = (),
    secrets: Sequence[str] = (),
    within: Path | None = None,
) -> Reading:
    """The runs in these files, globs, folders and archives, without touching a ledger.

    Raises BadInput if a path matches nothing, or if a file named outright cannot be read. With `within`,
    paths and names are relative to that folder and not even a named link leads out of it: give it for
    whatever someone else wrote.
    """
    options = Options(dict(columns or {}), dict(where or {}), tuple(secrets))
    with Spool() as spool:
        gathered = gather(paths, sessions, options, spool, warn, within)
        merged = [merge(parts, spool).run for parts in gathered.runs]
        runs = (*merged, *(each.part.run for each in gathered.found))
        blobs = (
            *(each.file.blob for each in gathered.found),
            *filter(None, (run.transcript for run in runs)),
        )
        contents = list(filter(None, map(spool.content, dict.fromkeys(blobs))))
    return Reading(merged, gathered.reports, contents, gathered.passed_over, gathered.found)


def record(lab: Lab, reading: Reading) -> int:
    """Append what is new, and say how many runs that is. Splits and languages set in `runs` are kept."""
    runs = {run.id: run for run in reading.runs}

    def placed(found: Found) -> Found:
        own = found.part.run
        given = runs.get(own.id, own)
        run = replace(own, split=own.split or given.split, languages=own.languages or given.languages)
        return replace(found, part=replace(found.part, run=run))

    with Spool() as spool:
        for content in reading.contents:
            spool.keep(content)
        return append_new(lab, list(map(placed, reading.found)), spool).added


def read_usage(path: Path) -> Figures:
    """A run's `usage.json`, with the figures of a results table. No link is followed. Raises BadInput."""
    try:
        with open_regular(path) as file:
            data = file.read(_LARGEST_USAGE + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > _LARGEST_USAGE:
        raise BadInput(f"{path}: it is over the limit of 1 MiB for such a file")
    return usage_figures(str(path), decode_text(data).encode())


def _totals(gathered: Gathered) -> Totals:
    runs = [run for run in map(without_transcript, gathered.runs) if not run.skipped]
    names = ("model_calls", "tool_calls", "input_tokens", "cached_tokens", "output_tokens", "cost")
    figures = {name: [getattr(run.figures, name) for run in runs] for name in names}
    sums = {name: total(values) for name, values in figures.items()}
    if not runs and not gathered.summaries:  # a log with no runs in it is known to hold no calls
        sums |= {"model_calls": 0, "tool_calls": 0}
    return Totals(
        runs=len(runs),
        passed=sum(run.success is True for run in runs),
        ungraded=sum(run.success is None for run in runs),
        skipped=len(gathered.runs) - len(runs),
        cost=dollars(sums.pop("cost")),
        unmeasured={name: n for name, values in figures.items() if 0 < (n := values.count(None)) < len(runs)},
        **sums,
    )
