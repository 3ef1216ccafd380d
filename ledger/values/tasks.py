"""A task, as a declaration pins it."""

from ledger.values import Blob, Value
from ledger.values.runs import Split


class Task(Value, frozen=True):
    id: str
    split: Split = "dev"
    languages: tuple[str, ...] = ()
    category: str | None = None
    group: str | None = None
    targets: tuple[str, ...] = ()
    """The files that a solution has to open."""
    read_only: bool = False
    turn_limit: int | None = None


class PinnedTask(Value, frozen=True):
    """A task with all that running it takes. The folders are tar archives."""

    task: Task
    path: str
    """Where it was read from."""
    digest: str
    """Of all its files, hidden ones included."""
    definition: Blob
    fixture: Blob | None = None
    hidden: Blob | None = None
    solution: Blob | None = None


class TaskFolder(Value, frozen=True):
    """What a harness's own suite reads its tasks from, in whatever format."""

    path: str
    digest: str
    archive: Blob
