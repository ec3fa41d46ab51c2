import os

import pytest
from hypothesis import HealthCheck, settings

from support.fleet import Fleet
from support.hermes import VERSIONS, Hermes

pytest_plugins = ["support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_PERSONAL = (
    "HERMES_",
    "HINDSIGHT_",
    "XDG_",
    "GIT_",
    "GH_",
    "GITHUB_",
    "SSH_",
    "OPENAI_",
    "NETRC",
    "EDITOR",
    "VISUAL",
)


@pytest.fixture(scope="session", autouse=True)
def _nobody(tmp_path_factory):
    """No test, and no fixture of any scope, sees the real user's folder, keys or proxies."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_PERSONAL) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("COLUMNS", "")  # readline sets it behind Python's back, and programs would wrap their output.
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        yield


@pytest.fixture(autouse=True)
def user(tmp_path_factory, monkeypatch):
    """A fresh user's folder for each test."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def hermes():
    """The baseline release."""
    return Hermes(VERSIONS[0])


@pytest.fixture(scope="session", params=VERSIONS)
def any_hermes(request):
    """Each supported release in turn."""
    return Hermes(request.param)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report
