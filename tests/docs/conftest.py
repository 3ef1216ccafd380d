import fcntl
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.docs.example import write_example
from tests.served import served

__all__ = ["served"]


@pytest.fixture
def example(cli, home, tmp_path, tmp_path_factory, monkeypatch):
    """Enters a copy of the example project. If `decided`, the ledger holds `shorter-output`, decided.

    The project is made and run once for all of xdist's workers. The sandbox is off, for speed.
    """
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "manual"

    def enter(*, decided):
        monkeypatch.setenv("LAB_BWRAP", "false")
        with shared.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not shared.exists():
                write_example(shared)
            if decided:
                _copy_decided_ledger()
        shutil.copytree(shared, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("home"))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.chdir(tmp_path / "agent")

    def _copy_decided_ledger():
        if not (shared / "home/runs/shorter-output/decision.json").exists():
            with monkeypatch.context() as patch:
                patch.setenv("LAB_HOME", str(shared / "home"))
                cli("run", shared / "agent/experiments/shorter-output.yaml")
        source, copy = sqlite3.connect(shared / "home/ledger.db"), sqlite3.connect(home / "ledger.db")
        with closing(source), closing(copy):
            source.backup(copy)

    return enter
