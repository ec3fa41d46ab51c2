from support.fleet import job
from support.hints import hint, paste


def firing(*machines, id="4f2a"):
    return [machine.name for machine in machines if machine.jobs.get(id, {}).get("enabled")]


def test_the_list(pair):
    a, b = pair
    b.jobs = [b.jobs["4f2a"] | {"enabled": True, "state": "scheduled"}, job("mine", enabled=False)]
    b.sync()
    a.write("profiles/work/cron/jobs.json", '{"jobs": [{"id": "w", "name": "Work", "schedule": {"kind": "once"}}]}')
    assert a.run("jobs").out == (
        "id    job                  schedule   owner         here\n"
        "4f2a  Digest               every 60m  a, also on b  fires\n"
        "mine  mine                 every 60m  b, paused     off\n"
        "w     Work (profile work)  once       not shared    fires\n"
    )


def test_the_owner_stops_at_once_and_the_other_starts_at_its_next_sync(pair):
    a, b = pair
    a.run("jobs", "move", "digest", "--to", "b")
    assert firing(a, b) == []
    b.sync()
    assert firing(a, b) == ["b"]


def test_a_move_asked_for_elsewhere_has_no_moment_at_which_both_fire(pair):
    a, b = pair
    assert "a hands it to b at its next sync" in b.run("jobs", "move", "4f").out
    seen = [firing(a, b)]
    for machine in (b, a, b, a):
        machine.sync()
        seen.append(firing(a, b))
    assert seen == [["a"], ["a"], [], ["b"], ["b"]]


def test_a_move_can_be_called_off_and_a_new_job_moved(fleet, pair):
    a, b = pair
    b.run("jobs", "move", "Digest")
    b.run("jobs", "move", "Digest", "--to", "a")
    a.jobs = [*a.jobs.values(), job("new")]
    a.run("jobs", "move", "new", "--to", "b")
    fleet.settle(a, b)
    assert (firing(a, b), firing(a, b, id="new")) == (["a"], ["b"])


def test_everywhere_on_and_off(fleet, pair):
    a, b = pair
    b.run("jobs", "everywhere", "Digest")
    assert firing(a, b) == ["a", "b"]
    a.run("jobs", "everywhere", "Digest", "--off")
    b.sync()
    assert firing(a, b) == ["a"]


def test_retiring_another_hands_its_jobs_on_and_says_when_it_stops(pair):
    a, b = pair
    assert "a still runs, it too fires Digest until its next sync" in b.run("jobs", "retire", "a", "--quiet").out
    assert "b" in firing(a, b)
    assert a.sync(expect=3)["displaced"] == "retired"
    assert firing(a, b) == ["b"]
    assert "retired" in b.run("status").out
    assert "a is retired" in b.run("jobs", "move", "Digest", "--to", "a", expect=2).err
    assert "no longer holds" in a.run("jobs", "move", "Digest", "--to", "b", expect=1).err


def test_retiring_this_machine_saves_its_work_and_stops_its_jobs_first(fleet, pair):
    a, b = pair
    a.skill("last")
    paste(hint(a.run("jobs", "retire", "a", expect=2), "--to b"))
    assert firing(a, b) == []
    b.sync()
    assert firing(a, b) == ["b"] and b.has("skills/last")


def test_retiring_calls_off_a_move_to_that_instance(fleet, pair):
    a, b = pair
    c = fleet.join("c")
    b.run("jobs", "move", "Digest")
    c.run("jobs", "retire", "b")
    fleet.settle(a, c)
    assert firing(a, b, c) == ["a"]


def test_dry_runs_and_wrong_words_change_nothing(fleet, pair):
    a, _ = pair
    before = fleet.tip, a.files()
    for words in (("move", "Digest", "--to", "b"), ("everywhere", "Digest"), ("retire", "a", "--to", "b")):
        assert "Digest" in a.run("jobs", *words, "--dry-run").out
    for words in (
        ("move",),
        ("move", "Digest", "--to", "c"),
        ("retire", "c"),
        ("retire", "b", "--to", "b"),
        ("--off",),
    ):
        a.run("jobs", *words, expect=2)
    a.run("jobs", "move", "nothing", "--to", "b", expect=1)
    assert (fleet.tip, a.files()) == before
