import pytest

from support.wine import running_wine


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with running_wine(tmp_path_factory.mktemp("wine")) as wine:
        yield wine


@pytest.fixture
def mixed(fleet, wine):
    """A Linux and a Windows home that have joined, and not yet synced."""
    return fleet.join("linux"), wine.join(fleet, "windows")
