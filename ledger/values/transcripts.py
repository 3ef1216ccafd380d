"""What a run did, in words that are the same for every harness. It is kept in a blob, never in an event."""

from typing import Literal

from ledger.values import Value

Action = Literal["read", "search", "edit", "shell", "wait", "recall", "other"]
"""What a tool is for. A `shell` step may do any of these, which its command tells; `wait` polls a process."""


class Step(Value, frozen=True):
    """One tool call and its result."""

    tool: str
    action: Action
    identity: str
    """A digest of the tool's name and all its arguments: equal for identical calls."""
    arguments: str = ""
    """The start of the arguments, for people to read."""
    command: str | None = None
    """A shell step's command line, without any `bash -lc` wrapper."""
    paths: tuple[str, ...] = ()
    """The files that the arguments name. A shell step's are in its command."""
    result_bytes: int | None = None
    """None when no result was recorded."""
    result: str = ""
    """The start and the end of the result."""
    error: str | None = None
    """One line, when the call failed or its command exited with an error."""
    exit_code: int | None = None
    millis: int | None = None
    agent: str | None = None
    """The sub-agent that made the call."""
    folder: str | None = None
    """Where a shell step started; `.` is where the run began. None is wherever the last one left off."""


class Transcript(Value, frozen=True):
    reader: str
    """The reader's name and version, such as `atif/1`."""
    steps: tuple[Step, ...] | None = None
    """None when the source records no steps, as a report alone does not."""
    compactions: tuple[int, ...] = ()
    """For each compaction, how many steps came before it."""
    shell_only: bool = False
    """The agent had no tool for reading or searching but its shell."""
    prompt: str = ""
    final_message: str = ""
    files_changed: tuple[str, ...] | None = None
    failed_checks: tuple[str, ...] = ()
    error: str | None = None
    cut_off: bool = False
