import os
import shutil
import subprocess

import pytest

from tests.conftest import LAB, Result


@pytest.fixture
def unprivileged():
    """The words that start a program which, like any user's, is bound by the permissions of files."""
    if os.geteuid():
        return []
    words = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    if not shutil.which(words[0]) or subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("root cannot give up its rights here")
    return words


def in_process(*arguments, before=(), status=0, **options):
    """`lab` in a process of its own, which must end in time and without a traceback."""
    line = [*before, LAB, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120, **options)
    result = Result(done.returncode, done.stdout, done.stderr)
    assert result.status == status and "Traceback" not in result.err, result
    return result
