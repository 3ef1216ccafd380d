"""The programs that we are measured beside, each in an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from ops.bench.measures import Broken, environment
from ops.cli import terminal

_REQUIREMENTS = {
    # With our own driver, so that the comparison is not one of drivers.
    "eventsourcing": ("eventsourcing[postgres]==9.5.6", f"psycopg[binary]=={version('psycopg')}"),
    "harnesslab": ("harnesslab==0.3.0",),
}


def installed(peers: Path, name: str) -> Path:
    """The folder of the peer's programs. It is installed on first use."""
    folder, wanted = peers / name, " ".join(_REQUIREMENTS[name])
    mark = folder / "installed"
    if not mark.is_file() or mark.read_text() != wanted:
        terminal.note(f"Installing {wanted} in {folder}")
        for line in (
            [_python(name), "-m", "venv", "--clear", str(folder)],
            [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", *_REQUIREMENTS[name]],
        ):
            if (done := subprocess.run(line, capture_output=True, text=True)).returncode:
                raise Broken(f"{name} cannot be installed; --no-peers does without. {done.stderr[-1000:]}")
        mark.write_text(wanted)
    return folder / "bin"


@contextmanager
def eventsourcing(peers: Path, location: str, body: bytes) -> Iterator[Callable[..., float]]:
    """Gives a function that has `eventsourcing_side` do something, and returns the seconds that it took."""
    script = Path(__file__).with_name("eventsourcing_side.py")
    line = [str(installed(peers, "eventsourcing") / "python"), "-I", str(script), location, body.decode()]
    with subprocess.Popen(
        line, env=environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def ask(*order: str | int) -> float:
            assert process.stdin is not None and process.stdout is not None
            print(json.dumps(order), file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise Broken(f"eventsourcing failed to {order[0]}")
            return float(answer)

        yield ask


def _python(name: str) -> str:
    """Ours if the peer can use it. harnesslab needs 3.12, so it may get the oldest such on the machine."""
    if name != "harnesslab" or sys.version_info >= (3, 12):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for minor in range(12, 20):
        on_path = filter(None, [shutil.which(f"python3.{minor}")])
        for found in (*on_path, *map(str, pyenv.glob(f"versions/*/bin/python3.{minor}"))):
            if not subprocess.run([found, "-V"], capture_output=True).returncode:
                return found
    raise Broken("harnesslab needs Python 3.12 or later on PATH; --no-peers does without it")
