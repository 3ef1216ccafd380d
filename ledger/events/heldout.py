"""Held-out tasks only decide, and the ledger records when one was looked at."""

from typing import ClassVar

from ledger.events import Event

HELDOUT = "heldout"


class HeldoutExposed(Event, frozen=True):
    """These tasks decide no experiment that is declared from here on."""

    TYPE: ClassVar[str] = "heldout_exposed"

    tasks: tuple[str, ...]
    to: str
    """The stream of the analysis or the search that saw them."""
