"""How long a command takes that has next to nothing to do, from its start to its end."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from ops.bench.measures import LAB, Bench, Row, interleaved, used
from ops.bench.million import fill
from ops.bench.peers import installed


def startup(bench: Bench) -> Iterator[Row]:
    homes = {"LAB_HOME": bench.scratch / "ours", "HARNESSLAB_HOME": bench.scratch / "theirs"}
    fill(homes["LAB_HOME"] / "ledger.db", 1)

    def side(*line: str | Path) -> Callable[[], float]:
        return lambda: used(line, bench.scratch, **homes).seconds * 1000

    sides = {
        "help": side(*LAB, "--help"),
        "sqlalchemy": side(sys.executable, "-I", "-c", "import sqlalchemy"),
        "log": side(*LAB, "log", "--last", "50"),
    }
    if bench.peers:
        sides["peer"] = side(installed(bench.peers, "harnesslab") / "harnesslab", "--help")
    millis = interleaved(sides, bench.rounds(11))
    yield Row("lab --help", "ms", millis["help"], "import sqlalchemy", millis["sqlalchemy"], "at most", 1)
    yield Row("lab log", "ms", millis["log"], "harnesslab --help", millis.get("peer"), "at most", 0.5)
