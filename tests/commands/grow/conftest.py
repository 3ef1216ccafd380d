import pytest

from tests.commands.grow.project import make_search_project


@pytest.fixture
def project(tmp_path):
    return make_search_project(tmp_path / "project")
