"""What a declaration pins of the harness under test, and of who may approve a change to it."""

from decimal import Decimal
from typing import Literal

from ledger.values import Blob, Value
from ledger.values.design import Setting

TunableType = Literal["int", "float", "bool", "str", "list"]


class Tunable(Value, frozen=True):
    type: TunableType | None = None
    min: Decimal | None = None
    max: Decimal | None = None
    choices: tuple[Setting, ...] = ()


class File(Value, frozen=True):
    path: str
    blob: Blob


class ApprovalPolicy(Value, frozen=True):
    signers: tuple[str, ...] = ()
    """The lines of an OpenSSH `allowed_signers` file. Empty means that anyone may review."""
    signed: bool = False
    count: int = 1
    not_author: bool = False


class Harness(Value, frozen=True):
    project: File
    """`lab.yaml`. Paths here are absolute, on the machine that declared."""
    subfolder: str = ""
    """Where `harness.repo` is, below the top of its git repository."""
    config: File | None = None
    home_files: Blob | None = None
    """A tar archive, unpacked into each arm's home."""
    bundle: File | None = None
    """The baseline's bundle: its folder, and a tar archive of it."""
    tunables: dict[str, Tunable] = {}
    workloads: str | None = None
    """The dotted key of the per-language overrides in the configuration."""
    secrets: tuple[str, ...] = ()
    """Names of the variables that are let through to runs."""
    read_grants: tuple[str, ...] = ()
    network: bool = False
    gateway: bool = False
