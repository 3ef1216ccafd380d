"""eventsourcing's side of the store's benchmarks. It runs in that library's environment, without our code.

Its arguments are a database and an event's body. Each line of input is an order, answered with its seconds.
It uses the library's event store directly, which is quicker than its aggregates, with its default settings.
"""

import json
import sys
import time
from dataclasses import make_dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

from eventsourcing.application import Application
from eventsourcing.domain import DomainEvent, datetime_now_with_tzinfo

Tried = make_dataclass("Tried", ["commit", "outcome"], bases=(DomainEvent,), frozen=True)
Tried.__module__ = __name__


class Store:
    def __init__(self, location: str, body: dict[str, Any]) -> None:
        self.application = Application(env=_settings(location))
        self.stream, self.version, self.body = uuid4(), 0, body

    def append(self, appends: int, size: int) -> float:
        batches = [[self._next() for _ in range(size)] for _ in range(appends)]
        started = time.perf_counter()
        for batch in batches:
            self.application.events.put(batch)
        return time.perf_counter() - started

    def replay(self) -> float:
        started = time.perf_counter()
        count = sum(1 for _ in self.application.events.get(self.stream))
        seconds = time.perf_counter() - started
        assert count == self.version
        return seconds

    def _next(self) -> object:
        self.version += 1
        return Tried(self.stream, self.version, datetime_now_with_tzinfo(), **self.body)


def _settings(location: str) -> dict[str, str]:
    if "://" not in location:
        return {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": location}
    url = urlsplit(location)
    return {
        "PERSISTENCE_MODULE": "eventsourcing.postgres",
        "POSTGRES_DBNAME": url.path.lstrip("/"),
        "POSTGRES_HOST": parse_qs(url.query)["host"][0],
        "POSTGRES_USER": url.username or "",
        "POSTGRES_PASSWORD": "unused",
    }


if __name__ == "__main__":
    store = Store(sys.argv[1], json.loads(sys.argv[2]))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(getattr(store, name)(*arguments), flush=True)
