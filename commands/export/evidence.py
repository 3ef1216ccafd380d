"""Verifying whatever file or folder an auditor was handed."""

from collections.abc import Sequence
from pathlib import Path

from commands.export.folder import verify_folder
from commands.verify import Advance, Verification


def verify_evidence(
    path: Path, kept: Sequence[Path] = (), key: str | None = None, advance: Advance | None = None
) -> Verification:
    return verify_folder(path, (), advance)
