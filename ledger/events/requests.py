"""Runs that a client asked a server for, in the stream `requests`. An experiment has one open at a time."""

from typing import ClassVar, Literal

from ledger.events import Event
from ledger.values import Blob

REQUESTS = "requests"


class RunRequested(Event, frozen=True):
    TYPE: ClassVar[str] = "run_requested"

    experiment: str


class RequestTaken(Event, frozen=True):
    """A server began, or went on after a restart."""

    TYPE: ClassVar[str] = "request_taken"

    experiment: str


class RequestEnded(Event, frozen=True):
    TYPE: ClassVar[str] = "request_ended"

    experiment: str
    exit_status: Literal[0, 1, 2]
    """What `lab run` would have given."""
    log: Blob | None = None
    """Why it failed."""
    warnings: Blob | None = None
    """What `lab run` would have warned of, one a line."""
