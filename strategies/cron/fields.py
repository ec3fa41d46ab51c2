"""The fields of a job that we know by name. `sightings` tells what the others are."""

FIELD = "replicator"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUTHORED = _names("""
    id job_id name created_at prompt skills skill model provider base_url reasoning_effort script no_agent interpreter
    monitor_script monitor_url context_from schedule schedule_display repeat deliver failure_deliver origin
    enabled_toolsets workdir attach_to_session
""")
"""What a person or the agent says that a job is."""

PAUSE = _names("state paused_at paused_reason")
CLAIMS = _names("fire_claim run_claim")
"""Set for as long as a run lasts."""
OWED_RUNS = _names("pending_slot manual_run_at manual_run_prompt unreachable_retry")
"""Hermes fires a job at once in which it finds one of these."""

_OUTCOME = _names("""
    next_run_at last_run_at last_status last_error last_delivery_error last_fire_error failure_streak latest_execution
    model_snapshot provider_snapshot preflight_alerted
""")
SENT_BY_OLD_RELEASES = OWED_RUNS | _names("""
    last_dispatch last_failure last_delivery_queued last_delivery_unverified monitor_state
    quota_hold_until quota_hold_cron_expr
""")
"""Run state that earlier releases of this program take for part of the definition."""

RUN_STATE = PAUSE | CLAIMS | _OUTCOME | SENT_BY_OLD_RELEASES
KNOWN = AUTHORED | RUN_STATE | {"enabled", FIELD}
