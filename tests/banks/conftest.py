import pytest

from support.bank_fleet import BankFleet
from support.hindsight_stub import Stub


@pytest.fixture
def fleet(tmp_path):
    return BankFleet(tmp_path)


@pytest.fixture
def new_stub():
    started = []

    def start(version="1.2.0"):
        started.append(Stub(version))
        return started[-1]

    yield start
    for stub in started:
        stub.stop()


@pytest.fixture
def stub(new_stub):
    stub = new_stub()
    stub.retain("hermes", {"one": "Ada likes tea.", "two": "Bo lives in Oslo."})
    return stub


@pytest.fixture
def laptop(fleet, stub):
    return fleet.join("laptop", stub)
