"""Credential files and cached chat stay home, whatever is included."""

import pytest

from replicator.catalog import Catalog
from replicator.exclusions import is_excluded
from replicator.repo.judge import judge_name
from replicator.settings.schema import Settings
from replicator.system.errors import ReplicatorError


def test_credential_files_and_their_copies_are_excluded_at_any_depth():
    names = (
        ".netrc _netrc .pgpass .envrc .envrc.local .git-credentials prod.env PROD.ENV prod.env.bak .env~ #.env# .#.env "
        ".env.swp .env-old .env_backup .env.local .op.env .netrc~ ..netrc.swp .pgpass.orig auth.json~ "
        "google_oauth.json .copilot_jwt.json google_chat_user_tokens/ines.json .anthropic_oauth.json.bak"
    )
    assert [
        name for name in (*names.split(), ".env copy", "auth (1).json") if not is_excluded(f"skills/a/{name}")
    ] == []
    harmless = ".env.example example.env app.sample.env prod.env.example .envrc.sample env.py process.env.md netrc.md"
    assert [name for name in (*harmless.split(), "vault/a.md", "oauth.json") if is_excluded(f"skills/a/{name}")] == []


@pytest.mark.parametrize("path", ["vault", "Vault/vault.key", "browser-profiles", "browser_auth", "chrome-debug"])
def test_no_include_names_the_vault_or_a_browser(path):
    with pytest.raises(ReplicatorError, match="no setting can change that"):
        Catalog(Settings(include={path: "own"}))


@pytest.mark.parametrize(
    "path",
    [
        "weixin/accounts/a.json",
        "auth/google_oauth.json",
        "runtime/photon-sidecar.json",
        "workspace/meetings/node_token.json",
        *(f"plugins/hermes-achievements/{name}.json" for name in ("scan_snapshot", "scan_checkpoint", "state")),
        "plugin-data/hermes-achievements/scan_snapshot.json",
    ],
)
def test_no_included_folder_takes_a_store_with_it(path):
    folder = path.partition("/")[0]
    catalog = Catalog(Settings(include={folder: "own"}))
    assert catalog.place(f"{folder}/notes.md") and not catalog.place(path) and not catalog.place(f"profiles/w/{path}")
    assert judge_name(f"instances/a/profiles/w/{path}", frozenset())
