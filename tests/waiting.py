"""Waiting for what other threads and processes do."""

import subprocess
import time
from contextlib import contextmanager


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def background(*arguments, **options):
    """A process that does not outlive the block."""
    with subprocess.Popen([str(each) for each in arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
