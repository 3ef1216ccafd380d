"""The hash chain. An event's hash is the BLAKE3 digest of these bytes, in this order:

12  "labledger/1\\n"
32  the previous event's hash; zeros before event 1
32  the BLAKE3 digest of the body, as stored
8   seq             unsigned, big-endian, like the next two
8   version
4   schema_version
20  the lengths in bytes of the five texts below, each 4 bytes, signed; -1 for no idempotency key
    stream, type, time, actor, idempotency_key, in UTF-8
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from blake3 import blake3

from ledger.errors import Damaged
from ledger.events import Event, Recorded, decode

GENESIS = bytes(32)

_frame = struct.Struct(">QQIiiiii").pack


class Row(NamedTuple):
    """An event as it is stored: the columns of the `events` table."""

    seq: int
    stream: str
    version: int
    type: str
    schema_version: int
    time: str
    actor: str
    idempotency_key: str | None
    body: bytes
    hash: bytes


def digest(data: bytes) -> str:
    return blake3(data).hexdigest()


def link(
    previous: bytes,
    body_digest: bytes,
    seq: int,
    stream: str,
    version: int,
    type: str,
    schema_version: int,
    time: str,
    actor: str,
    idempotency_key: str | None,
) -> bytes:
    """The hash of the event with this header."""
    s, y, t, a = stream.encode(), type.encode(), time.encode(), actor.encode()
    k = b"" if idempotency_key is None else idempotency_key.encode()
    lengths = _frame(
        seq,
        version,
        schema_version,
        len(s),
        len(y),
        len(t),
        len(a),
        -1 if idempotency_key is None else len(k),
    )
    return blake3(b"".join((b"labledger/1\n", previous, body_digest, lengths, s, y, t, a, k))).digest()


def check_link(previous: bytes, row: Row) -> None:
    """Raises Damaged unless the row's hash covers its columns and `previous`."""
    try:
        intact = link(previous, blake3(row.body).digest(), *row[:8]) == row.hash
    except (TypeError, AttributeError, UnicodeError, struct.error):
        intact = False  # SQLite lets a column hold a value of any type
    if not intact:
        raise Damaged(
            f"event {row.seq} does not match its hash: it was changed after it was written", row.seq
        )


def read_row(row: Row) -> Recorded[Event]:
    event = decode(row.seq, row.type, row.schema_version, row.body)
    return Recorded(row.seq, row.stream, row.version, row.time, row.actor, row.hash, event)


def read_checked(linked: Iterable[tuple[bytes, Row]]) -> Iterator[Recorded[Event]]:
    """Decode one stream from its start, given each row and the hash before it in the ledger."""
    for version, (previous, row) in enumerate(linked, 1):
        check_link(previous, row)
        if row.version != version:
            raise Damaged(f"an event of {row.stream} is missing before event {row.seq}", row.seq)
        yield read_row(row)
