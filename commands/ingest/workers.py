"""Files are parsed on every core, unless they are too few to repay starting processes."""

import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from commands.ingest.finding import Input
from commands.ingest.parsing import Options, Parsed, parse
from commands.ingest.spool import Spool
from ledger.errors import Refused

WORTH_A_PROCESS = 16 * 2**20
"""About as many bytes as are parsed in the time that a process takes to start."""
_PER_FILE = 8 * 2**10
"""What opening a file costs, in the same measure."""
_SHARE = 2**20

# Isolated, and then given this process's own import path: nothing in the working folder can shadow ours.
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from commands.ingest.workers import serve; serve()"
)


def parse_all(files: Sequence[Input], options: Options, spool: Spool) -> Generator[Parsed, None, None]:
    """In the order of `files`, each with its contents already moved to the spool."""
    shares, size = _shares(files)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    processes = min(cores, len(shares), size // WORTH_A_PROCESS)
    if processes < 2:
        yield from (_spooled(parse(file, options, spool.file.fileno()), spool) for file in files)
        return
    idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()

    def work(share: list[Input]) -> list[Parsed]:
        worker = idle.get()
        try:
            assert worker.stdout
            _send(worker, (share, options, spool.file.fileno()))
            return [_spooled(pickle.load(worker.stdout), spool) for _ in share]
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise Refused(
                f"the process that read {share[0].name} died, perhaps for lack of memory; "
                "nothing was recorded"
            ) from None
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(processes)
        stack.callback(threads.shutdown, cancel_futures=True)
        for _ in range(processes):
            idle.put(_start(spool, stack))
        for parsed in threads.map(work, shares):
            yield from parsed


def serve() -> None:
    """A worker's life. It ends when its parent does, as the pipes close."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a reader prints must not get into the replies
    try:
        while True:
            files, options, spool = pickle.load(sys.stdin.buffer)
            for file in files:
                pickle.dump(parse(file, options, spool), replies)
            replies.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)


def _start(spool: Spool, stack: ExitStack) -> subprocess.Popen[bytes]:
    worker = subprocess.Popen(
        [sys.executable, "-I", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[spool.file.fileno()],
        start_new_session=True,  # Ctrl-C is for the parent to handle
    )
    stack.callback(_stop, worker)
    ours = str(Path(__file__).parents[2])
    _send(worker, [entry for entry in sys.path if entry == ours or entry not in ("", str(Path.cwd()))])
    return worker


def _stop(worker: subprocess.Popen[bytes]) -> None:
    worker.kill()
    with suppress(BrokenPipeError), worker:
        pass


def _send(worker: subprocess.Popen[bytes], message: object) -> None:
    assert worker.stdin
    pickle.dump(message, worker.stdin)
    worker.stdin.flush()


def _shares(files: Sequence[Input]) -> tuple[list[list[Input]], int]:
    shares: list[list[Input]] = []
    size, room = 0, 0
    for file in files:
        if room <= 0:
            shares.append([])
            room = _SHARE
        shares[-1].append(file)
        cost = _PER_FILE + (
            os.lstat(file.content).st_size if isinstance(file.content, str) else file.content[1]
        )
        size, room = size + cost, room - cost
    return shares, size


def _spooled(parsed: Parsed, spool: Spool) -> Parsed:
    for content in parsed.contents:
        spool.keep(content)
    return replace(parsed, contents=())
