"""Programs beyond Python, git and make. A test that needs one skips where it is missing."""

import shutil

import pytest


def need(program):
    """The program's path."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
