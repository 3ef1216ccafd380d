"""What the speed benchmarks share: sides measured in turn, commands timed from outside, and their table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ops.cli import terminal

LAB = (sys.executable, "-I", "-c", "from ops.cli.main import main; main()")


class Broken(Exception):
    """A side did not do its work, so its time means nothing."""


@dataclass(frozen=True)
class Bench:
    scratch: Path
    """An empty folder, for one benchmark."""
    scale: float = 1
    """Of the sizes for which the bars are stated."""
    peers: Path | None = None
    """Holds their environments. Without it, a row that needs a peer gives our figure alone."""

    def size(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def rounds(self, full: int) -> int:
        return max(round(full * self.scale**0.5), 1)


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: float
    beside: str
    theirs: float | None
    sense: Literal["at least", "at most"] | None = None
    """None for a row that is there to explain the others."""
    bar: float = 1
    """For the ratio of ours to theirs."""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def holds(self) -> bool | None:
        if self.ratio is None or self.sense is None:
            return None
        return self.ratio >= self.bar if self.sense == "at least" else self.ratio <= self.bar


@dataclass(frozen=True)
class Used:
    seconds: float
    cpu_seconds: float
    """With those of the children that it waited for."""
    megabytes: float
    """The peak resident size of its largest process."""
    output: str
    errors: str


def interleaved(sides: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each side's median. They take turns, and another goes first each round, so drift falls on all alike."""
    names, samples = list(sides), {name: list[float]() for name in sides}
    for round in range(rounds):
        for place in range(len(names)):
            name = names[(place + round) % len(names)]
            samples[name].append(sides[name]())
    return {name: statistics.median(values) for name, values in samples.items()}


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Broken(f"{what}: {found!r}, where {wanted!r} was due")


def environment(**variables: str | Path) -> dict[str, str]:
    """This process's, without what would point a command at the user's own ledger or slow its start."""
    unwanted = ("LAB_", "HARNESSLAB_", "PYTHON")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return kept | {name: str(value) for name, value in variables.items()}


# A child's peak size starts at its parent's, so a small process stands between.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss
os.write(int(sys.argv[1]), b"%f %f %f" % figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def used(line: Sequence[str | Path], cwd: Path, **variables: str | Path) -> Used:
    """Run a command to its end. Raises Broken unless it succeeds."""
    with tempfile.TemporaryFile() as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _MEASURE, str(report.fileno()), *line],
            cwd=cwd,
            env=environment(**variables),
            pass_fds=[report.fileno()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Broken(f"{' '.join(map(str, line))} failed: {(done.stderr or done.stdout)[-2000:]}")
        report.seek(0)
        seconds, cpu_seconds, peak = map(float, report.read().split())
    size = peak if sys.platform == "darwin" else peak * 1024
    return Used(seconds, cpu_seconds, size / 1e6, done.stdout, done.stderr)


def print_rows(rows: Sequence[Row]) -> None:
    terminal.table(
        ("work", "unit", "ours", "beside", "theirs", "ratio", "bar", "result"),
        [
            (
                row.work,
                row.unit,
                _figure(row.ours),
                row.beside,
                _figure(row.theirs),
                None if row.ratio is None else f"{row.ratio:.{3 if 1 < row.bar < 1.1 else 2}f}",
                f"{row.sense} {row.bar:g}" if row.sense else "",
                {True: "pass", False: "FAIL", None: "not measured" if row.sense else ""}[row.holds],
            )
            for row in rows
        ],
    )


def _figure(value: float | None) -> str | None:
    return None if value is None else f"{value:,.{0 if value >= 1000 else 1 if value >= 10 else 2}f}"
