"""Whether an experiment's history is one that the commands could have written."""

from collections.abc import Iterable

from ledger.events import Event, Recorded
from ledger.events.experiments import Decided, ExperimentDeclared
from ledger.events.runs import TrialFinished
from projections.experiment import Experiment

ONLY_IN_EXPERIMENTS = frozenset(kind.TYPE for kind in (ExperimentDeclared, TrialFinished, Decided))


def check_history(events: Iterable[Recorded[Event]]) -> Experiment:
    """Raises Damaged at the first event that those before it do not allow."""
    return Experiment(events)
