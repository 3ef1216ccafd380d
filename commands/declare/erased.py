"""Content that was redacted cannot be stored again, so nothing that is to run may pin it."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ledger.errors import Refused
from ledger.events import Event
from ledger.events.redactions import BlobRedacted
from ledger.store import Ledger
from ledger.values import Blob
from ledger.values.harness import File
from ledger.values.tasks import PinnedTask


def refuse_erased(ledger: Ledger, pinning: Event, file: Path) -> None:
    erased = {each.event.digest: each.seq for each in ledger.read_type(BlobRedacted)}
    for name, blob in _pins(pinning, "") if erased else ():
        if blob.digest in erased:
            raise Refused(
                f"{file}: {name} has content that was redacted (event {erased[blob.digest]}), and cannot be "
                "stored again. Take out what it was redacted for, or change it in any other way."
            )


def _pins(value: object, name: str) -> Iterator[tuple[str, Blob]]:
    if isinstance(value, Blob):
        yield name, value
    elif isinstance(value, File):
        yield value.path, value.blob
    elif isinstance(value, tuple):
        for item in value:
            yield from _pins(item, name)
    elif isinstance(value, msgspec.Struct):
        whose = f" of the task {value.task.id}" if isinstance(value, PinnedTask) else ""
        for field in value.__struct_fields__:
            yield from _pins(getattr(value, field), f"the `{field}`{whose}")
