"""The keys and the YAML reader of Hermes after 0.19."""

import pytest
import yaml

from support.config import Machine, Remote
from support.release import downgraded, upgraded

OWN = """
    browser.use_real_profile browser.real_profile_pin browser.extension_control.enabled skills.trusted_project_dirs
    lsp.trusted_workspaces plugins.auto_apply plugins.isolation plugins.host.launcher vault.bitwarden.binary_path
    computer_use.permission_mode computer_use.capability_manifest computer_use.allow_unsigned_driver proxy.enabled
    auth.adopt_external_logins cron.allow_agent_scheduling telemetry.shared_metrics.send monitoring.export.otlp.enabled
    wake_word.enabled wake_word.input_device monitoring.install_id database.journal_mode local_runtime.port
    bot_desktop.geometry kanban.dispatch_profiles gateway.multiplex_profiles _left_core_installed
"""
SHARED = "browser.headed wake_word.phrase computer_use.ax_max_elements kanban.failure_limit vault.bitwarden.enabled"


@pytest.mark.parametrize("key", (OWN + SHARED).split())
def test_consent_programs_and_the_machine_are_own_and_their_neighbours_are_not(key):
    config = 1
    for part in reversed(key.split(".")):
        config = {part: config}
    remote = Remote()
    a, b = Machine(remote, config), Machine(remote)
    a.sync()
    b.sync()
    assert (list(a.own), b.data) == (([key], {}) if key in OWN.split() else ([], config))


@pytest.mark.parametrize("letter", "yYnN")
@pytest.mark.parametrize("before", ["other: 1\n", "{other: 1}\n"])
def test_a_letter_that_would_be_read_as_a_boolean_is_quoted(letter, before):
    config = {"voice": {"record_key": letter, "more": [letter, {letter: 1}]}}
    remote = Remote()
    a, b = Machine(remote, config), Machine(remote, before)
    a.sync()
    b.sync()
    styles = [token.style for token in yaml.scan(b.live) if getattr(token, "value", None) == letter]
    assert styles == ["'"] * 3 and b.data["voice"] == config["voice"]


def test_a_key_that_the_last_release_shares_is_left_to_it_and_kept_by_a_home_that_has_it(fleet):
    a, b = (downgraded(fleet.home(name)) for name in "ab")
    a.write("config.yaml", "display: {skin: slate}\nplugins: {isolation: host}\n")
    for home in (a, b):
        home.run("init", fleet.url, "--name", home.name)
        home.sync()
    b = upgraded(b)
    b.sync()
    a.edit("config.yaml", "host", "in_process")
    a.sync()
    b.sync()
    tip = fleet.tip
    a.sync()
    b.sync()
    assert fleet.tip == tip
    assert [home.config["plugins"]["isolation"] for home in (a, b)] == ["in_process", "host"]
