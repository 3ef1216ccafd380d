"""An optimizer's search for a better bundle, in the stream `grow/<id>`.

Version 0 is the bundle that the search starts from, and version N is the candidate of iteration N.
"""

from decimal import Decimal
from typing import ClassVar, Literal

from ledger.events import Event
from ledger.events.runs import Outcome
from ledger.values import Blob, Value
from ledger.values.bounds import Bounds, Call
from ledger.values.design import Rules
from ledger.values.harness import ApprovalPolicy, File, Harness
from ledger.values.tasks import PinnedTask

PREFIX = "grow/"

Stage = Literal["invalid", "window", "gate", "cost", "unfinished"]
"""Where a candidate fell. `unfinished`: the budget ran out while it was being tried."""
StopCause = Literal["iterations", "solved", "retired", "invalid", "budget"]
"""`solved`: no train task fails. `retired`: those that do have had all their attempts."""
CostUnit = Literal["cost", "tokens", "model_calls"]


def search_stream(id: str) -> str:
    return PREFIX + id


class Plan(Value, frozen=True):
    """Every parameter of the loop."""

    max_iterations: int
    window: int
    min_fixed: int
    max_attempts: int
    repetitions: int
    gate_trials: int
    gate_requires: Literal["no_regression", "better"]
    gate_tolerance: Decimal
    """In standard errors."""
    free_cost: Decimal
    """The ratio of cost that needs no gain."""
    cost_per_gain: Decimal
    last_trials: int


class SearchBudget(Value, frozen=True):
    """For the runs, the optimizer and the last step together. None is no limit."""

    cost: int | None = None
    wall_clock: int | None = None
    runs: int | None = None
    optimizer_cost: int | None = None


class PinnedOptimizer(Value, frozen=True):
    kind: Literal["command", "model", "scripted"]
    name: str
    """Its command line, or its model."""
    verifier_detail: Literal["summary", "full"]
    bounds: Bounds
    """For each answer."""
    files: Blob | None = None
    """A command's own files, as a tar archive."""
    start: str = "."
    """The folder of that archive in which the command starts."""
    line: str = ""
    """The command as it is run: `{files}` is where that archive is unpacked."""


class SearchStarted(Event, frozen=True):
    TYPE: ClassVar[str] = "search_started"

    id: str
    content: dict[str, str]
    """A digest for each thing pinned. Going on under this id requires the same ones."""
    file: File
    commit: str
    harness: Harness
    tasks: tuple[PinnedTask, ...]
    train: tuple[str, ...]
    gate: tuple[str, ...]
    heldout: tuple[str, ...]
    plan: Plan
    optimizer: PinnedOptimizer
    bounds: Bounds
    budget: SearchBudget
    rules: Rules
    """Of the last step, like `approval`."""
    approval: ApprovalPolicy


class SearchResumed(Event, frozen=True):
    """A process takes the search up. The time since the event before was not spent on it."""

    TYPE: ClassVar[str] = "search_resumed"


class Trial(Value, frozen=True):
    """A run's place in its search."""

    version: int
    task: str
    repetition: int


class SearchCharged(Event, frozen=True):
    """Money is on the record as it is spent, so the budget outlives a killed search."""

    TYPE: ClassVar[str] = "search_charged"

    iteration: int | None
    """Of the optimizer's call. None for a run's."""
    call: Call


class SearchRunFinished(Event, frozen=True):
    TYPE: ClassVar[str] = "search_run_finished"

    trial: Trial
    outcome: Outcome
    charged: int
    """The part of its cost that is on the record already."""
    millis: int
    """With its preparation and grading."""


class SearchRunAbandoned(Event, frozen=True):
    TYPE: ClassVar[str] = "search_run_abandoned"

    trial: Trial
    cause: Literal["interrupted", "machine", "budget"]
    log: Blob | None = None


class ViewShown(Event, frozen=True):
    """Recorded before the optimizer is asked."""

    TYPE: ClassVar[str] = "view_shown"

    iteration: int
    parent: int
    window: tuple[str, ...]
    context: Blob


class CandidateProposed(Event, frozen=True):
    TYPE: ClassVar[str] = "candidate_proposed"

    iteration: int
    proposal: Blob
    """The answer, scrubbed."""
    millis: int
    bundle: Blob | None = None
    """A tar archive of the whole bundle. None for an invalid answer, which is rejected with it."""
    paths: tuple[str, ...] = ()
    stated_cost: int | None = None
    """What the optimizer says that it spent outside the gateway."""


class GateResult(Value, frozen=True):
    against: int
    """The kept version that did best on the gate."""
    runs: int
    """Of each of the two."""
    passed: int
    against_passed: int
    noise: Decimal
    """The difference in passed runs that chance explains."""
    unit: CostUnit | None = None
    """None when the runs measured no cost of any kind."""
    cost_ratio: Decimal | None = None


class CandidateRejected(Event, frozen=True):
    TYPE: ClassVar[str] = "candidate_rejected"

    iteration: int
    stage: Stage
    reason: Blob
    """Scrubbed text."""
    fixed: tuple[str, ...] = ()
    gate: GateResult | None = None


class CandidateKept(Event, frozen=True):
    TYPE: ClassVar[str] = "candidate_kept"

    iteration: int
    fixed: tuple[str, ...]
    gate: GateResult


class SearchStopped(Event, frozen=True):
    TYPE: ClassVar[str] = "search_stopped"

    cause: StopCause
    best: int


class LastStepDeclared(Event, frozen=True):
    """The experiment on the held-out tasks, whose verdict alone can make a proposal."""

    TYPE: ClassVar[str] = "last_step_declared"

    experiment: str
    declaration: str
    """The hash of its first event, in hex."""
