"""The keys and the YAML reader of Hermes after 0.19."""

import pytest
import yaml

from support.config import Machine, Remote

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
