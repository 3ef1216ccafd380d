"""Arms are built and runs are made, in their experiment's stream."""

from typing import ClassVar, Literal

from ledger.events import Event
from ledger.values import Blob, Value
from ledger.values.bounds import Breach, Call
from ledger.values.runs import Run

TRIES = "tries"
"""The stream of runs made outside any experiment."""


class Slot(Value, frozen=True):
    """A run's place in its experiment."""

    round: int
    trial: int
    arm: str
    task: str | None = None
    """None for a suite, which runs every task at once."""


class Outcome(Value, frozen=True):
    """How one start of the harness went."""

    runs: tuple[Run, ...]
    """One, or for a suite one for each task."""
    millis: int
    sandboxed: bool
    metered: bool
    """The gateway counted its calls."""
    exit_code: int | None = None
    """None when the lab stopped it."""
    breach: Breach | None = None
    workload: str | None = None
    """The per-language override that applied."""
    judge_passed: bool | None = None
    log: Blob | None = None
    diff: Blob | None = None
    verifier: Blob | None = None
    """What the hidden checks printed."""
    reports: tuple[Blob, ...] = ()
    """The transcripts and reports that the harness wrote."""

    @property
    def overtaken(self) -> bool:
        """Then it is on the record, and is no result."""
        return self.breach is not None and self.breach.overtaken


class ArmBuilt(Event, frozen=True):
    TYPE: ClassVar[str] = "arm_built"

    round: int
    arm: str
    worker: str
    build: str
    """Equal for arms that share a build."""
    fingerprint: str
    """Of the configuration outside the experiment's settings."""
    sandboxed: bool
    config: Blob | None = None
    log: Blob | None = None
    security_tested: bool = False


class BuildFailed(Event, frozen=True):
    TYPE: ClassVar[str] = "build_failed"

    round: int
    arm: str
    worker: str
    stage: Literal["patch", "build", "security_tests"]
    log: Blob


class RunStarted(Event, frozen=True):
    """Supersedes any earlier attempt at the slot."""

    TYPE: ClassVar[str] = "run_started"

    slot: Slot
    attempt: int
    worker: str


class CallCharged(Event, frozen=True):
    """Money is on the record as it is spent, so a budget outlives a killed run and holds across workers."""

    TYPE: ClassVar[str] = "call_charged"

    slot: Slot
    attempt: int
    call: Call


class RunHeld(Event, frozen=True):
    """A worker keeps the result back until it has the other arms' too. What it cost counts at once."""

    TYPE: ClassVar[str] = "run_held"

    slot: Slot
    attempt: int
    cost: int | None = None


class RunAbandoned(Event, frozen=True):
    """The attempt says nothing about the harness, and its slot is run again."""

    TYPE: ClassVar[str] = "run_abandoned"

    slot: Slot
    attempt: int
    cause: Literal["interrupted", "lost", "machine", "budget"]
    """`lost` is noticed afterwards: the process or the worker died. `machine` is the lab's own fault."""
    log: Blob | None = None


class TrialFinished(Event, frozen=True):
    TYPE: ClassVar[str] = "trial_finished"

    slot: Slot
    attempt: int
    bounds_revision: int
    outcome: Outcome


class TaskTried(Event, frozen=True):
    TYPE: ClassVar[str] = "task_tried"

    commit: str
    outcome: Outcome
