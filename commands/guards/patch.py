"""The patch guard. It judges what git would do with a patch, not what the patch appears to say."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from commands.git import resolve_commit, top_level
from commands.guards import Checked
from commands.guards.applied import LINK, SUBMODULE, Change, Scratch, scratch_index
from commands.guards.functions import function_problems, protected_functions, removed_functions
from commands.guards.leaks import path_leaks, secrets_of, text_leaks, without_secrets
from commands.guards.places import Places
from commands.inputs.experiment import EditBudget
from commands.inputs.project import Project
from commands.inputs.tasks import FoundTask
from commands.inputs.text import read_bytes
from ledger.errors import Refused
from projections.leaks.secrets import Secrets

LARGEST = 16 * 2**20
_MOST_READ = 100
"""A patch that is over its budget by more files than this is refused without reading them."""


def check_patch(
    patch: bytes,
    name: str,
    project: Project,
    commit: str,
    tasks: Sequence[FoundTask],
    budget: EditBudget,
    own_files: Iterable[Path] = (),
) -> Checked:
    """Every reason to refuse a patch to this commit. Nothing is built, run or written to the repository.

    The patch's paths, like those returned, are from the top of the repository, which is where to run
    `git apply`. Raises BadInput if it is not a patch, or if a protected function does not exist.
    """
    with scratch_index(top_level(project.resolve(project.value.harness.repo)), commit) as scratch:
        places = Places(project, scratch, tasks, own_files)
        protected = protected_functions(project, scratch, places)
        try:
            changes = scratch.apply(patch, name)
        except Refused as refusal:
            return Checked((str(refusal),), ())
        secrets = secrets_of(tasks)
        problems = [] if changes else ["it changes nothing"]
        if len(changes) > budget.files:
            problems.append(f"it changes {len(changes)} files, over the edit budget of {budget.files} files")
        lines = 0
        for change in changes[: budget.files + _MOST_READ]:
            problems += places.problems(change)
            if unreadable := list(_kind_problems(change, scratch)):
                problems += unreadable
                continue
            added, removed = scratch.edits(change)
            lines += len(added) + removed
            problems += removed_functions(change, protected)
            problems += function_problems(
                change.paths[-1], scratch.read(change.old), scratch.read(change.new), protected
            )
            problems += _leaks(change, added, secrets)
        if lines > budget.lines:
            problems.append(f"it changes {lines} lines, over the edit budget of {budget.lines} lines")
    paths = sorted({path for change in changes for path in change.paths})
    return Checked(without_secrets(problems, secrets), tuple(paths))


def check_patch_file(file: Path, project: Project, tasks: Sequence[FoundTask], budget: EditBudget) -> Checked:
    """`check_patch`, against HEAD."""
    patch = read_bytes(file, LARGEST)
    commit = resolve_commit(project.resolve(project.value.harness.repo))
    return check_patch(patch, str(file), project, commit, tasks, budget)


def _kind_problems(change: Change, scratch: Scratch) -> Iterator[str]:
    for side in filter(None, (change.old, change.new)):
        if side.mode == LINK:
            yield f"{side.path}: it is a symbolic link (symlink); a patch changes regular files"
        elif side.mode == SUBMODULE:
            yield f"{side.path}: it is a submodule; a patch changes regular files"
        elif b"\0" in scratch.read(side):
            yield f"{side.path}: it is a binary file; a patch changes text"


def _leaks(change: Change, added: list[tuple[int, str]], secrets: Secrets) -> Iterator[str]:
    if change.new:
        if not change.old or change.old.path != change.new.path:
            yield from path_leaks(change.new.path, secrets)
        yield from text_leaks(change.new.path, added, secrets)
