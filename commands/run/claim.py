"""One process at a time works on an experiment, whichever machine or home it has.

A claim is a lock that ends with its process: an advisory lock of a PostgreSQL session, or a file lock beside
an SQLite ledger. So whoever gets it knows that any run left under way has nobody behind it.
"""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from ledger.chain import digest
from ledger.database import Database
from ledger.errors import Refused, Unavailable
from ledger.store import Ledger

# PostgreSQL would otherwise take two hours to notice that a machine has lost its power.
_KEEP_ALIVE = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"


class Claimed(Refused):
    """Another process has the claim."""


@contextmanager
def claim(ledger: Ledger, name: str, stop: threading.Event) -> Iterator[None]:
    """Raises Claimed at once. If the claim is lost with its connection, `stop` is set."""
    database, key = ledger.database, digest(name.encode())[:15]
    if database.path is None:
        lock = _session_lock(database, int(key, 16), stop)
    else:
        lock = _file_lock(Path(f"{database.path.resolve()}-claims", key))
    with lock as held:
        if not held:
            raise Claimed(f"another process is running {name} already; let it finish, or stop it")
        yield


@contextmanager
def _file_lock(path: Path) -> Iterator[bool]:
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        yield try_lock(file.fileno())


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _session_lock(database: Database, key: int, stop: threading.Event) -> Iterator[bool]:
    with database.reading() as connection:
        if not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(sa.literal(key, sa.BigInteger)))):
            yield False
            return
        connection.detach()  # so that leaving closes the session, instead of lending it and its lock out
        connection.exec_driver_sql(_KEEP_ALIVE)
        released, lost = threading.Event(), threading.Event()

        def watch() -> None:
            try:
                while not released.wait(0.5):
                    connection.exec_driver_sql("SELECT 1")
                connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
            except sa.exc.DBAPIError:
                if not released.is_set():
                    lost.set()
                    stop.set()

        watcher = threading.Thread(target=watch, name="claim", daemon=True)
        watcher.start()
        try:
            yield True
        except Exception as error:
            if lost.is_set():
                raise Unavailable(f"the connection to {database.name} was lost. Try again.") from error
            raise
        finally:
            released.set()
            watcher.join()
