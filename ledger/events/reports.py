"""Reports and transcripts that were made elsewhere are recorded, as runs."""

from typing import ClassVar

from ledger.events import Event
from ledger.values import Value
from ledger.values.harness import File
from ledger.values.runs import Run

REPORTS = "reports"


class Part(Value, frozen=True):
    """What one file says of one run. Parts with the same `run.id` describe the same run."""

    run: Run
    reader: str
    """The reader's name, without its version."""
    report: str
    """The digest of the file, as it is stored."""
    home: str
    """A digest of the folder of the batch that the file belongs to."""
    grades: bool = False
    """The file is one that gives verdicts, even if it has none for this run."""
    steps: int | None = None
    piece: str = ""
    """Names a further piece of a session, whose steps add to the first's: a sub-agent or a continuation."""
    cumulative: bool = False
    """Its tokens and cost cover the earlier pieces too."""
    names: tuple[str, ...] = ()
    """What another part may claim it by, beside its run's id."""
    claims: tuple[str, ...] = ()
    """The ids and names of other parts that belong to this run."""
    aliases: tuple[str, ...] = ()
    """The ids that its earlier or later gradings have by themselves."""
    guesses: tuple[str, ...] = ()
    """When the file states no task: those that its name and its folder suggest."""


class IngestedRun(Value, frozen=True):
    parts: tuple[Part, ...]
    joined: Run | None = None
    """What the parts give together, unless that is the first part's run."""

    @property
    def run(self) -> Run:
        return self.joined or self.parts[0].run


class ReportIngested(Event, frozen=True):
    """Adds runs. The first of `reports` leads them, and the others were joined to it."""

    TYPE: ClassVar[str] = "report_ingested"

    reports: tuple[File, ...]
    runs: tuple[IngestedRun, ...]


class RunsRevised(Event, frozen=True):
    """Later files said more of runs that were known. Each is given whole, as it now stands."""

    TYPE: ClassVar[str] = "runs_revised"

    reports: tuple[File, ...]
    runs: tuple[IngestedRun, ...]
    absorbed: tuple[str, ...] = ()
    """The ids of runs that turned out to be parts of these."""
    regrade: bool = False
    """The user asked for verdicts to be replaced."""
