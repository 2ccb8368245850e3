import pytest


@pytest.fixture
def repo(tmp_path):
    """The place for a repository that the test makes."""
    return tmp_path / "repo"
