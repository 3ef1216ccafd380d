"""Writing and removing files so that a kill leaves the old state or the new."""

import os
import shutil
import stat
import tempfile
from pathlib import Path


def replace_file(path: Path, data: bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Put `data` at `path` atomically, keeping the old file's permissions unless `mode` is given."""
    if mode is None:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
    handle, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            os.fchmod(handle, mode)
            if durable:
                file.flush()
                os.fsync(handle)
        Path(scratch).replace(path)
    except BaseException:
        Path(scratch).unlink(missing_ok=True)
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_tree(path: Path) -> None:
    """Remove whatever is at `path`, however deep or closed its folders are. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        _flatten(path)
        shutil.rmtree(path)


def _flatten(top: Path) -> None:
    """Open every folder below `top`, and move it to directly under it."""
    top.chmod(0o700)
    waiting = [top]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            folders = [Path(each.path) for each in entries if each.is_dir(follow_symlinks=False)]
        for folder in folders:
            folder.chmod(0o700)
            waiting.append(folder.rename(top / os.urandom(8).hex()))
