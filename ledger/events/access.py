"""Who may use a server, and which projects they may run. All of it is in the stream `access`."""

from typing import ClassVar, Literal

from ledger.events import Event

ACCESS = "access"

Role = Literal["auditor", "experimenter", "reviewer", "operator"]


class TokenCreated(Event, frozen=True):
    TYPE: ClassVar[str] = "token_created"

    name: str
    """Its owner, who is the actor of whatever is done with it."""
    role: Role
    sha256: str
    """Of the token, which has 256 random bits and so needs no salt."""


class TokenRevoked(Event, frozen=True):
    TYPE: ClassVar[str] = "token_revoked"

    name: str


class ProjectAdded(Event, frozen=True):
    TYPE: ClassVar[str] = "project_added"

    name: str
    path: str
    """Of its project file, on the server."""


class ProjectRemoved(Event, frozen=True):
    TYPE: ClassVar[str] = "project_removed"

    name: str
