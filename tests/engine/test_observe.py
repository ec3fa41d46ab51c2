"""Every command that looks sees what a run would, and all that needs the remote is done before the plan."""

import shutil

from replicator.engine.observe import observe
from replicator.engine.session import Session
from replicator.git.store import Store
from replicator.home import Home
from replicator.plan.planner import make_plan
from support.interrupting import replaced

NOTES = "skills/notes/SKILL.md"


def test_a_conflict_that_was_settled_elsewhere_is_gone_for_every_command_that_looks(clash):
    a, b = clash
    assert "in conflict" in b.run("doctor", expect=3).out
    a.run("resolve", NOTES, "--take", "remote")
    assert "in conflict" not in b.run("doctor").out
    for words in (["status"], ["diff"], ["conflicts"], ["sync", "--dry-run"]):
        assert b.run(*words, "--json").json["conflicts"] == []


def test_a_base_that_a_rebuilt_cache_lacks_is_fetched_before_the_plan(pair):
    a, b = pair
    a.edit(NOTES, "First.", "First, by a.")
    a.sync()
    b.edit(NOTES, "Last.", "Last, by b.")
    shutil.rmtree(b / ".replicator/cache")
    with Session(Home(b.root)) as session:
        session.journal.set(tip=None)  # With a tip to look for, the fetch itself would bring the history.
        given = observe(session, session.fetch(), fetched=True)
        with replaced(Store, "_fetch", None):
            plan = make_plan(given)
    assert plan.notes == [] and [write.path for write in plan.writes] == [NOTES]
