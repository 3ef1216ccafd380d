"""Runs one command again and again, with a little more room on its disk each time, until it succeeds.

python -m tests.faults.filling DISK STEP ARGUMENT...    prints what each failure said
"""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from ops.cli.main import run


def said(*arguments):
    with redirect_stderr(io.StringIO()) as err, redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        return run(arguments), err.getvalue()


def main(disk, step, *arguments):
    assert said("rebuild")[0] == 0
    ballast, failures = Path(disk, "ballast"), []
    with suppress(OSError):
        ballast.write_bytes(bytes(2**22))
    while (result := said(*arguments))[0]:
        failures.append(result)
        os.truncate(ballast, ballast.stat().st_size - int(step))
    ballast.unlink()
    assert said("export", "--out", "backup")[0] == 0
    print(json.dumps(failures))


if __name__ == "__main__":
    main(*sys.argv[1:])
