"""A workspace's life, in one place: its fixture is prepared, it is copied, and its edits are counted."""

from commands.run.copies import copy_fixture
from commands.run.edits import Edits
from commands.run.fixture import SetupFailed, prepare_fixture

__all__ = ["Edits", "SetupFailed", "copy_fixture", "prepare_fixture"]
