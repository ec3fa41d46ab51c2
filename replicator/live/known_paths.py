"""What Hermes keeps in a home beside the artifacts. A path here is relative to its profile, and has no final slash.

Only what is known to be disposable goes unnamed. A path that is missing from these lists is named, never dropped.
"""

import re

from replicator.exclusions import LOGINS_AMONG_OTHER_FILES
from replicator.strategies.text.regex import regex
from replicator.system.disk import TEMP_PREFIX

_BOARD = r"kanban(/boards/(_archived/)?[^/]+)?"

_DISPOSABLE = (
    # Programs, which an installer brings back.
    r"hermes-agent|bin|node|lsp|tools|environments|models|runtimes|mcp-installs|optional-(mcps|skills)|venv",
    r"gateway-service|desktop-build-stamp\.json|slack-manifest\.json|\.npm",
    # Caches and logs.
    r"cache|[^/]*_cache(\.(json|yaml))?|temp_(video_files|vision_images)|tmp|pastes|images|(browser_)?screenshots",
    r"browser_recordings|logs|[^/]*\.log(\.\d+)?|hook_outputs|moa-traces|spawn-trees|disk-cleanup",
    r"hindsight/[^/]*\.log|platforms/whatsapp_cloud/media|whatsapp_cloud/media",
    # Hermes' own copies of what is saved or named anyway.
    r"backups|state-snapshots|checkpoints|config\.yaml\.[^/]*|memories/[^/]*\.bak(\.[^/]*)?",
    # The state of running programs.
    r"gateway|gateway_state\.json|channel_directory\.json|processes\.json|state|runtime|active_profile",
    r"(cron/|memories/|hindsight/)?[^/]*\.(lock|pid|sock|tmp)|(response_store|verification_evidence)\.db",
    r"cron/(executions\.db|ticker_[^/]*|\.[^/]*)|(modal|singularity)_snapshots\.json|[^/]*_threads\.json",
    r"feishu_seen_message_ids\.json|google_chat_thread_counts\.json",
    r"(platforms/)?pairing/([^/]*-pending\.json|_rate_limits\.json)",
    rf"{_BOARD}/(logs|[^/]*\.lock)|({_BOARD}/)?kanban\.db\.[^/]*",
    # Marks that describe this machine or this installation.
    r"install_id|ESTOP|\.(managed|container-mode|install_method|clean_shutdown|scratch_tip_shown|hermes_history)",
    r"\.(update_|restart_|gateway-|drain_)[^/]*|\.[^/]*_notice|\.skills_prompt_snapshot\.json|profiles/\.deleted",
    # Ours, and git's.
    rf"\.replicator|(.*/)?(\.git|{re.escape(TEMP_PREFIX)}[^/]*)",
    # Our notes beside the default remote, where the home is the user's folder too.
    r"(.*/)?hermes-replicator/(moved|pause-[0-9a-f]{8})\.json",
)
_HISTORY = r"state\.db[^/]*|sessions|session-exports|cron/output"

_IS_DISPOSABLE = regex(rf"({'|'.join(_DISPOSABLE)})(/.*)?", re.DOTALL)
_IS_HISTORY = regex(rf"({_HISTORY})(/.*)?", re.DOTALL)


def is_disposable(path: str) -> bool:
    """Whether a rebuilt machine does as well without it."""
    return bool(_IS_DISPOSABLE.fullmatch(path)) and path not in LOGINS_AMONG_OTHER_FILES


def is_history(path: str) -> bool:
    return bool(_IS_HISTORY.fullmatch(path))
