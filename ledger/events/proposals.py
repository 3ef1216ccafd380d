"""An arm is proposed, approved, promoted and rolled back, in its experiment's stream."""

from typing import ClassVar

from ledger.events import Event
from ledger.values import Value


class Proposed(Event, frozen=True):
    """Appended with the decision that made the arm promotable."""

    TYPE: ClassVar[str] = "proposed"

    round: int
    arm: str
    format: str
    """How the document is made, such as `proposal/1`."""
    document: str
    """The text of `proposal-<arm>.json`, which a replay must give again."""


class Approved(Event, frozen=True):
    TYPE: ClassVar[str] = "approved"

    arm: str
    proposal: str
    """The BLAKE3 digest of the proposal's document."""
    reviewer: str
    note: str = ""
    signature: str | None = None
    """An armoured SSHSIG of the approval's statement."""


class ApprovalRevoked(Event, frozen=True):
    TYPE: ClassVar[str] = "approval_revoked"

    arm: str
    reviewer: str
    reason: str = ""


class Written(Value, frozen=True):
    """A file's BLAKE3 digests; None where there was no file. Live files may hold secrets, so none is kept."""

    path: str
    """Relative to the bundle, or the configuration's name."""
    before: str | None = None
    after: str | None = None


class Placement(Value, frozen=True):
    """What was done to a live configuration or bundle."""

    target: str
    """Its absolute path, on the machine that made the change."""
    files: tuple[Written, ...] = ()
    """Empty when the change was found already made, with no backup to compare."""
    backup: str | None = None


class Promoted(Event, frozen=True):
    TYPE: ClassVar[str] = "promoted"

    arm: str
    proposal: str
    placement: Placement


class RolledBack(Event, frozen=True):
    TYPE: ClassVar[str] = "rolled_back"

    arm: str
    promotion: int
    """The sequence number of the promotion that it undoes."""
    placement: Placement
    reason: str = ""
