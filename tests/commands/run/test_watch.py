import os
import time

import pytest
from msgspec.structs import replace

from commands.inputs.tasks import digest_of
from commands.run.watch import TaskWatch
from tests.history import declaration


def rewrite_keeping_times(task):
    before = (task / "hidden/check.sh").stat()
    (task / "hidden/check.sh").write_text("exit 0")
    os.utime(task / "hidden/check.sh", ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "rewritten": rewrite_keeping_times,
    "added": lambda task: (task / "hidden/more.sh").touch(),
    "removed": lambda task: (task / "hidden/check.sh").unlink(),
    "linked": lambda task: (task / "repo").symlink_to(task / "hidden"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_task_that_has_long_been_still_is_seen_to_change(tmp_path, change):
    (tmp_path / "task/hidden").mkdir(parents=True)
    (tmp_path / "task/hidden/check.sh").write_text("exit 1")
    declared, task = declaration(tasks=1), tmp_path / "task"
    pinned = replace(declared.tasks[0], path=str(task), digest=digest_of(task))
    watch = TaskWatch(replace(declared, tasks=(pinned,)))
    time.sleep(0.12)
    assert watch.changed() == watch.changed() == ()

    CHANGES[change](task)

    assert watch.changed() == ("task-0",)
