"""`lab demo`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from ops.cli.session import PATH, Session, command


@command("demo", example="lab demo")
@click.option("--dir", "folder", type=PATH, metavar="DIR", help="Where it plays; by default LAB_HOME/demo.")
def demo_command(session: Session, folder: Path | None) -> None:
    """Run the whole loop on a small agent with a scripted model. It needs no key and no network.

    It has a ledger of its own, which the next demo replaces.
    """
    from ops.demo.story import play

    with redirect_stdout(sys.stderr if session.json else sys.stdout):
        played = play((folder or session.home / "demo").resolve())
    session.emit(played, lambda _: None)
