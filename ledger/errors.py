"""One error type per exit status. Messages name the place, the cause and the remedy."""


class LabError(Exception):
    """A failure whose message is all that the user needs to see."""

    exit_status = 1


class Refused(LabError):
    """A check failed, an action was refused or a bound halted it."""


class BadInput(LabError):
    """A file, an argument or a name cannot be used."""

    exit_status = 2


class NotFound(BadInput):
    """The ledger holds nothing of that name."""


class Conflict(Refused):
    """The stream grew after it was read. Read it again, and decide again."""


class Unavailable(Refused):
    """The database cannot be reached, read or written just now."""


class Damaged(Refused):
    """What is stored is not what was written."""

    def __init__(self, message: str, seq: int | None = None) -> None:
        super().__init__(message)
        self.seq = seq


class Erased(Refused):
    """The blob was redacted, or withheld from an export."""
