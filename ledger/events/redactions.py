"""A blob's bytes can be erased. That they were, by whom and why, stays."""

from typing import ClassVar

from ledger.events import Event

REDACTIONS = "redactions"


class BlobRedacted(Event, frozen=True):
    TYPE: ClassVar[str] = "blob_redacted"

    digest: str
    """Plain text, not a `Blob`: this event does not need the content."""
    reason: str
