"""Noticing that a task is no longer what was declared."""

import threading
from pathlib import Path

from commands import trees
from commands.inputs.tasks import digest_of, linked_parts
from ledger.events.experiments import ExperimentDeclared

_Stamps = list[tuple[str, int, int, int, int]]


class TaskWatch:
    """Hashes a task again whenever any of its files has a new size, inode or change time.

    A program can set a file's modification time back, but not its change time.
    """

    def __init__(self, declared: ExperimentDeclared) -> None:
        self._digests = {each.task.id: (Path(each.path), each.digest) for each in declared.tasks}
        self._digests |= {each.path: (Path(each.path), each.digest) for each in declared.suite_folders}
        self._stamps: dict[str, _Stamps] = {}
        self._lock = threading.Lock()

    def changed(self) -> tuple[str, ...]:
        with self._lock:
            return tuple(name for name in self._digests if not self._intact(name))

    def _intact(self, name: str) -> bool:
        path, digest = self._digests[name]
        try:
            stamps = _stamps(path)
            if self._stamps.get(name) != stamps:
                if digest_of(path) != digest:
                    return False
                self._stamps[name] = stamps
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False
        return True


def _stamps(path: Path) -> _Stamps:
    found = [("", path.stat())]
    for folder in (path, *linked_parts(path)) if path.is_dir() else ():
        found += [(name, item.stat(follow_symlinks=False)) for name, item in trees.walk(folder)]
    return [(name, stat.st_size, stat.st_ino, stat.st_mode, stat.st_ctime_ns) for name, stat in found]
