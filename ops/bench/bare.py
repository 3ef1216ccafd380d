"""Bare loops over a database's driver: the work that cannot be left out, and nothing else."""

import sqlite3
import struct
from hashlib import sha256
from typing import Any

import msgspec
import psycopg
from blake3 import blake3

from ledger.chain import GENESIS, link
from ledger.events import Event
from ops.bench.measures import expect

_TIME = "2000-01-01T00:00:00.000000Z"


class Chain:
    """Encodes, hashes and commits, to one table with no second index and no guard, for one writer."""

    def __init__(self, location: str) -> None:
        self._postgres = "://" in location
        self._seq, self._head = 0, GENESIS
        self._driver: Any
        if self._postgres:
            self._driver = psycopg.connect(location)
        else:
            self._driver = sqlite3.connect(location)
            self._driver.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        self._driver.execute("CREATE TABLE events (seq INTEGER PRIMARY KEY, body bytea, hash bytea)")
        self._driver.commit()

    def close(self) -> None:
        self._driver.close()

    def append(self, events: list[Event]) -> None:
        rows = []
        for event in events:
            body, seq = msgspec.json.encode(event), self._seq + 1
            head = link(self._head, blake3(body).digest(), seq, "s", seq, event.TYPE, 1, _TIME, "a", None)
            self._seq, self._head = seq, head
            rows.append((seq, body, head))
        cursor = self._driver.cursor()
        if not self._postgres:
            cursor.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
        elif len(rows) == 1:
            cursor.execute("INSERT INTO events VALUES (%s, %s, %s)", rows[0])
        else:
            with cursor.copy("COPY events FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        self._driver.commit()


def replay(ledger: sqlite3.Connection, kind: type[Event]) -> int:
    """Decodes the bodies, all of one type, and reads no header. Returns how many."""
    decode, count = msgspec.json.Decoder(kind).decode, 0
    for (body,) in ledger.execute("SELECT body FROM events ORDER BY seq"):
        decode(body)
        count += 1
    return count


def verify(ledger: sqlite3.Connection) -> bytes:
    """Checks the chain, and returns the tree's root. It shares no code with `lab verify`."""
    frame, head, peaks = struct.Struct(">QQIiiiii").pack, GENESIS, list[bytes]()
    for seq, stream, version, type, schema, time, actor, key, body, hash in ledger.execute(
        "SELECT * FROM events ORDER BY seq"
    ):
        s, y, t, a, k = stream.encode(), type.encode(), time.encode(), actor.encode(), (key or "").encode()
        lengths = frame(seq, version, schema, len(s), len(y), len(t), len(a), -1 if key is None else len(k))
        framed = b"".join((b"labledger/1\n", head, blake3(body).digest(), lengths, s, y, t, a, k))
        if (head := blake3(framed).digest()) != hash:
            expect(hash, head, f"the hash of event {seq}")
        peak = sha256(b"\0" + head).digest()
        while not seq & 1:
            peak, seq = sha256(b"\1" + peaks.pop() + peak).digest(), seq >> 1
        peaks.append(peak)
    root = peaks.pop()
    while peaks:
        root = sha256(b"\1" + peaks.pop() + root).digest()
    return root
