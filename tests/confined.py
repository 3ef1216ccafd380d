"""Sandboxes, tasks and processes for the tests of running and grading."""

import json
import time
from pathlib import Path

import pytest

from commands.inputs.project import SandboxSection
from commands.run import keeper
from commands.run.environment import base_environment
from commands.run.process import execute
from commands.run.sandbox import Sandbox, View

UNCONFINED = Sandbox(reason="the test wants none")


def confined(base, conceal=(), warn=print, **section):
    sandbox = Sandbox.open(SandboxSection(**section), base, conceal, warn)
    if not sandbox.active:
        pytest.skip(f"no sandbox can start: {sandbox.reason}")
    return sandbox


def sh(line, folder, sandbox=UNCONFINED, view=None, **options):
    """Run a line in a folder that it may write."""
    folder.mkdir(parents=True, exist_ok=True)
    view = view or View(write=(folder,))
    return execute(line, cwd=folder, env=base_environment(folder), sandbox=sandbox, view=view, **options)


def write(folder, files):
    """Text that starts with `#!` is made executable, and a Path makes a link to it."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)
    return folder


def write_task(folder, files, **definition):
    return write(folder, {"task.yaml": json.dumps({"prompt": "Mend it.", **definition}), **files})


def running(word):
    """The processes of this machine that have `word` as an argument."""
    return [
        pid
        for pid in keeper.process_ids()
        if word.encode() in keeper.read_proc(f"{pid}/cmdline").split(b"\0")
    ]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
