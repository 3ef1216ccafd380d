"""Bounds, budgets and remedies, as the project file and an experiment file write them."""

from typing import Annotated, Literal

import msgspec

from commands.inputs.document import Count, Duration, Money, Section
from ledger.values.bounds import Bounds, Budget
from ledger.values.units import MICROS

DEFAULT_BOUNDS = Bounds(iterations=25, cost=MICROS, wall_clock=15 * 60_000)

Amount = Annotated[int, msgspec.Meta(ge=0)]


class EditsSection(Section, frozen=True):
    max_files: Amount | None = None
    max_changed_lines: Amount | None = None


class BoundsSection(Section, frozen=True):
    iterations: Count | None = None
    cost: Money | None = None
    wall_clock: Duration | None = None
    edits: EditsSection = EditsSection()

    def over(self, bounds: Bounds = DEFAULT_BOUNDS) -> Bounds:
        given = msgspec.structs.asdict(self) | msgspec.structs.asdict(self.edits)
        del given["edits"]
        return msgspec.structs.replace(bounds, **{k: v for k, v in given.items() if v is not None})


class BudgetSection(Section, frozen=True):
    cost: Money | None = None
    wall_clock: Duration | None = None

    def over(self, budget: Budget) -> Budget:
        return Budget(budget.cost if self.cost is None else self.cost, self.wall_clock or budget.wall_clock)


class Remedy(Section, frozen=True):
    do: Literal["halt", "inform"] = "halt"
    """The run is stopped either way."""
    inform: tuple[str, ...] = ()
    """Entries of the project's `notify`."""


class RemediesSection(Section, frozen=True):
    on_bound_breach: Literal["halt"] | Remedy = "halt"

    @property
    def informed(self) -> tuple[str, ...]:
        return self.on_bound_breach.inform if isinstance(self.on_bound_breach, Remedy) else ()
