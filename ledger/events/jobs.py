"""Runs that are handed to workers, in their experiment's stream."""

from typing import ClassVar, Literal

from ledger.events import Event
from ledger.events.runs import Slot
from ledger.values import Blob, Value

JobResult = Literal["done", "returned", "failed", "lost", "withdrawn"]


class Job(Value, frozen=True):
    """The arms of one task and trial. One worker runs them all, and their results are appended together."""

    number: int
    """Work that is handed out again gets a new one."""
    slots: tuple[Slot, ...]


class JobsQueued(Event, frozen=True):
    TYPE: ClassVar[str] = "jobs_queued"

    round: int
    source: Blob
    """The round's commit as a tar archive, without the tasks."""
    jobs: tuple[Job, ...]


class JobsEnded(Event, frozen=True):
    """Nothing more is accepted from whoever had them."""

    TYPE: ClassVar[str] = "jobs_ended"

    round: int
    jobs: tuple[int, ...]
    result: JobResult
    """A worker says `done`, `returned` (it was stopped, or the budget is spent) or `failed`."""
    worker: str | None = None
    log: Blob | None = None
