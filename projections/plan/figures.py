"""What goes into a plan, and what comes out."""

from typing import Literal

import msgspec

from ledger.values.design import Better
from projections.plan.power import Chances, Enough

Source = Literal["stated", "history", "assumed"]


class Stated(msgspec.Struct, frozen=True):
    """What the user says, over the history. Money is micro-dollars."""

    effect: float | None = None
    success_rate: float | None = None
    noise: float | None = None
    cost_per_run: int | None = None
    millis_per_run: int | None = None
    tasks: int | None = None
    """Deciding tasks."""
    trials: int | None = None
    jobs: int = 1


class Input(msgspec.Struct, frozen=True):
    value: float
    source: Source


class Prospect(msgspec.Struct, frozen=True):
    """For the arms that share a primary metric. Effects are shares: of the baseline's figure, or of runs."""

    arms: tuple[str, ...]
    metric: str
    better: Better
    effect: Input
    success_rate: Input
    noise: Input | None
    smallest_effect: float | None
    chances: Chances
    enough: Enough | None


class Outlay(msgspec.Struct, frozen=True):
    """Dollars, or seconds."""

    per_run: Input | None
    expected: float | None
    most: float
    """What the bounds allow if every run reaches them, or the budget if that is less."""
    budget: float | None


class Plan(msgspec.Struct, frozen=True):
    experiment: str
    rules: str
    summary: str
    tasks: int
    deciding_tasks: int
    exposed_tasks: int
    trials: int
    runs: int
    """The most, for sequential rules."""
    jobs: int
    past_runs: int
    tasks_with_past: int
    prospects: tuple[Prospect, ...]
    """A metric that nothing measures has none, nor has an experiment that no task decides."""
    cost: Outlay | None
    """None when the arms are recorded reports, like `seconds`."""
    seconds: Outlay | None
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
