"""Tasks: a folder with `task.yaml`, `repo/`, `hidden/` and `solution/`, or one of bcode's task files."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from blake3 import blake3

from commands import trees
from commands.git import resolve_commit
from commands.inputs import document
from commands.inputs.document import Document, Duration, Section, parsed_by
from ledger.blobs import Content
from ledger.errors import BadInput
from ledger.values.runs import Split
from ledger.values.tasks import PinnedTask, Task

NAME = "task.yaml"


def parse_split(text: str) -> Split:
    word = re.sub(r"[-_ ]", "", text.lower())
    if word in ("heldout", "holdout"):
        return "heldout"
    if word in ("dev", "development"):
        return "dev"
    raise ValueError(f"{text!r} is not a split; write dev or heldout")


SplitName = Annotated[Split, parsed_by(parse_split)]
Language = Annotated[str, parsed_by(lambda text: text.strip().lower())]


class SourceSection(Section, frozen=True):
    git: str
    commit: str


class JudgeSection(Section, frozen=True):
    prompt: str
    model: str
    budget_share: Decimal = Decimal("0.1")


class TaskFile(Section, frozen=True):
    prompt: str
    verify: str
    id: str | None = None
    languages: tuple[Language, ...] = ()
    split: SplitName = "dev"
    category: str | None = None
    read_only: bool = False
    expected_paths: tuple[str, ...] = ()
    source: SourceSection | None = None
    setup: str | None = None
    verify_timeout: Duration = 5 * 60_000
    judge: JudgeSection | None = None


@dataclass(frozen=True)
class FoundTask:
    """A task on disk. Finding one is cheap: its fixture is read only by `pin`."""

    task: Task
    file: Document[Any]
    spec: TaskFile | None = None
    """None for a task that only the harness's own suite can run."""
    inline_hidden: dict[str, bytes] = field(default_factory=dict)
    answers: tuple[str, ...] = ()
    """Text that a right answer is expected to hold."""

    @property
    def path(self) -> Path:
        """What holds the task: its folder, or its one file."""
        return self.file.path.parent if self.spec else self.file.path

    def hidden_files(self) -> dict[str, bytes]:
        return trees.files(self._part("hidden")) | self.inline_hidden

    def solution_files(self) -> dict[str, bytes]:
        return trees.files(self._part("solution"))

    def fixture(self) -> Iterable[trees.Entry]:
        if self.spec and self.spec.source:
            repo = self.file.resolve(self.spec.source.git)
            try:
                return trees.read_commit(repo, resolve_commit(repo, self.spec.source.commit))
            except BadInput as error:
                raise self.file.error(("source",), str(error)) from None
        return self._part("repo")

    def pin(self) -> tuple[PinnedTask, list[Content]]:
        contents = {"definition": Content.of(self.file.data, hidden=self.spec is None)}
        if self.spec:
            contents["fixture"] = Content.of(trees.pack(self.fixture()), name=f"the fixture of {self.path}")
        for part in ("hidden", "solution"):
            if entries := list(self._part(part)):
                contents[part] = Content.of(trees.pack(entries), hidden=True, name=str(self.path / part))
        blobs = {part: content.blob for part, content in contents.items()}
        return PinnedTask(self.task, str(self.path), digest_of(self.path), **blobs), list(contents.values())

    def _part(self, name: str) -> Iterable[trees.Entry]:
        return trees.read_folder(self.path / name) if self.spec and (self.path / name).is_dir() else ()


def digest_of(path: Path) -> str:
    """Of every name and byte in a task's folder or file."""
    if not path.is_dir():
        return blake3(path.read_bytes()).hexdigest()
    hasher = blake3()
    for name, mode, data in _own_entries(path):
        hasher.update(b"%s\0%o\0%d\0" % (name.encode(errors="surrogateescape"), mode, len(data)))
        hasher.update(data)
    return hasher.hexdigest()


def _own_entries(folder: Path) -> Iterator[trees.Entry]:
    """A task's parts may be links to folders that several tasks share, and then those count."""
    yield from trees.read_folder(folder)
    for part in linked_parts(folder):
        yield from trees.read_folder(part)


def linked_parts(folder: Path) -> list[Path]:
    parts = (folder / name for name in ("repo", "hidden", "solution"))
    return [part.resolve() for part in parts if part.is_symlink() and part.is_dir()]


def load_task(folder: Path) -> FoundTask:
    folder = (folder.parent if folder.name == NAME else folder).resolve()
    if folder.is_dir() and not os.path.lexists(folder / NAME):
        raise BadInput(f"{folder} is not a task: it has no {NAME}. Name one task's own folder")
    file = document.load(folder / NAME, TaskFile)
    spec = file.value
    for key, text in (("prompt", spec.prompt), ("verify", spec.verify), ("id", spec.id)):
        if text is not None and not text.strip():
            raise file.error((key,), "it may not be blank")
    if spec.source and (folder / "repo").exists():
        raise file.error(("source",), "the task also has a repo/ folder; keep one of the two")
    if spec.judge and not 0 < spec.judge.budget_share < 1:
        raise file.error(("judge", "budget_share"), "a share is above 0 and below 1")
    task = Task(
        id=spec.id or folder.name,
        split=spec.split,
        languages=tuple(dict.fromkeys(spec.languages)),
        category=spec.category,
        targets=spec.expected_paths,
        read_only=spec.read_only,
    )
    return FoundTask(task, file, spec)


def find_tasks(folders: Iterable[Path], *, required: bool = True) -> list[FoundTask]:
    """Every task in or below these folders, sorted by id. If `required`, each must hold one."""
    found: dict[str, FoundTask] = {}
    for folder in folders:
        if not folder.exists():
            raise BadInput(f"{folder}: there is no such folder of tasks")
        here = list(_search(folder.resolve(), set()))
        if required and not here:
            raise BadInput(f"{folder}: it holds no task; a task is a folder with a {NAME} in it")
        for task in here:
            other = found.setdefault(task.task.id, task)
            if other.path != task.path:
                raise task.file.error(("id",), f"{task.task.id!r} is also the id of {other.path}")
    return [found[id] for id in sorted(found)]


def _search(path: Path, seen: set[Path]) -> Iterator[FoundTask]:
    from commands.inputs.bcode_tasks import load_bcode_task

    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    if path.is_file() and path.suffix in (".yaml", ".yml"):
        if task := load_bcode_task(path) or (load_task(path) if path.name == NAME else None):
            yield task
    elif (path / NAME).is_file():
        yield from _search(path / NAME, seen)
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _search(child, seen)
