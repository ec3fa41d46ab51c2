"""A loss is weighed by its size: an accident is held with its numbers, and honest work goes through."""

import pytest

from support.fleet import JOBS, MEMORY, job
from support.hints import hint, paste
from support.homes import bundle

HABITS = [f"Habit {number}: water plant {number} on day {number}." for number in range(28)]
CHINESE = [
    "用户喜欢早上喝绿茶",
    "用户住在奥斯陆的海边",
    "用户每周五发布新版本",
    "用户的猫叫做味噌",
    "用户使用编辑器写代码",
]


@pytest.fixture
def homes(fleet):
    return fleet.join("a", "b")


def assert_held(fleet, homes, seen):
    """It is told with numbers and both commands, reaches nobody, lasts, and can be called off."""
    a, b = homes
    before, said = b.files(), a.run("sync", expect=3)
    assert seen in said.out and hint(said, "sync --allow-deletes")
    a.sync(expect=3)
    b.sync()
    assert {path: b.files().get(path) for path in before} == before
    paste(hint(said, "--keep"))
    fleet.settle(a, b)


@pytest.mark.parametrize(
    ("left", "seen"),
    [
        (HABITS[:5], "23 of 28 memories are gone"),
        ([*HABITS[:5], "Owns a blue bicycle."], "23 of 29 memories are gone"),
        ([*HABITS[:20], HABITS[20][:12]], "cut off after"),
        ([*HABITS[:3], HABITS[3][:12]], "cut off after"),
    ],
)
def test_a_memory_that_lost_most_or_was_cut_off_is_held(fleet, homes, left, seen):
    a, b = homes
    a.memory = HABITS
    fleet.settle(a, b)
    a.memory = left
    a.sync(expect=3)
    b.sync()
    assert b.memory[:28] == HABITS and not any(entry == "Habit 20: wa" for entry in b.memory)
    assert_held(fleet, homes, seen)
    assert sorted(set(a.memory) - {"Owns a blue bicycle."}) == sorted(HABITS)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HABITS, ["Habit: water plant N on day N, for each plant from 0 to 27."]),
        (["The editor is vim.", "Builds run on Fridays.", "The cat is called Miso."], ["Editor: vim. Pets: Miso."]),
        (CHINESE, ["用户喜欢绿茶。住在奥斯陆"]),
        (HABITS, HABITS[:16]),
        (HABITS, [*HABITS[:27], HABITS[27][:12]]),
    ],
)
def test_a_memory_that_the_agent_condensed_or_trimmed_goes_through(fleet, homes, before, after):
    a, b = homes
    a.memory = before
    fleet.settle(a, b)
    a.memory = after
    fleet.settle(a, b)
    assert b.memory == after


def test_most_jobs_are_held_unless_they_were_reminders_that_have_fired(fleet, homes):
    a, b = homes
    reminders = [job(f"once{number}", repeat={"times": 1, "completed": 0}) for number in range(6)]
    a.jobs = [*(job(f"job{number}") for number in range(9)), *reminders]
    fleet.settle(a, b)
    a.jobs = list(a.jobs.values())[:9]
    assert a.sync()["notices"] == []
    b.sync()
    a.jobs = list(a.jobs.values())[:1]
    assert_held(fleet, homes, "8 of 9 jobs are gone")
    assert len(a.jobs) == 9 and all(job["enabled"] for job in a.jobs.values())


@pytest.fixture
def skills(fleet, homes):
    a, b = homes
    for name in (*(f"study/topic{number}" for number in range(3)), *(f"misc/kit{number}" for number in range(25))):
        a.skill(name)
    fleet.settle(a, b)
    return homes


def test_a_whole_category_is_held_and_a_skill_beside_it_goes(fleet, skills):
    a, b = skills
    a.remove("skills/study")
    a.remove("skills/misc/kit0")
    a.sync(expect=3)
    b.sync()
    assert not b.has("skills/misc/kit0")
    assert_held(fleet, skills, "all 3 skills of skills/study are gone")
    assert a.has("skills/study/topic2/SKILL.md")


def test_a_renamed_category_and_one_large_skill_go_through(fleet, skills):
    a, b = skills
    a.skill("big", files={f"references/{number}.md": str(number) for number in range(60)})
    fleet.settle(a, b)
    (a / "skills/study").rename(a / "skills/learning")
    a.remove("skills/big")
    fleet.settle(a, b)
    assert b.files() == a.files()


def test_a_skill_that_vanishes_along_with_dozens_of_bundled_ones_is_held(fleet, skills):
    a, b = skills
    for number in range(30):
        bundle(a, f"forge/tool{number}")
    a.skill("forge/signature")
    fleet.settle(a, b)
    a.remove("skills/forge")
    assert_held(fleet, skills, "along with 30 bundled skills")
    a.remove("skills/forge")
    fleet.settle(a, b)
    assert not b.has("skills/forge"), "bundled skills that went long ago say nothing about today's deletion"


@pytest.mark.parametrize("where", [0, 1])
def test_a_large_removal_that_spreads_is_told_once_with_the_way_back(fleet, skills, where):
    for number in range(6):
        skills[0].remove(f"skills/misc/kit{number}")
    said = [machine.run("tick") for machine in (*skills, *skills)]
    assert ["6 of 28 skills were removed" in ran.out for ran in said] == [True, True, False, False]
    paste(hint(said[where], "undo" if where else "restore"))
    skills[where].sync()
    assert skills[where].has("skills/misc/kit5/SKILL.md")


@pytest.mark.parametrize("allowed", [False, True])
def test_a_deleted_profile_stays_deleted_although_its_scheduler_makes_the_folder_again(fleet, homes, allowed):
    a, b = homes
    a.write("profiles/trial/SOUL.md", "You are a trial.\n")
    a.write("profiles/trial/config.yaml", "display:\n  skin: dark\n")
    a.write(f"profiles/trial/{MEMORY}", "Likes tea")
    a.jobs = [job("daily")]
    a.write(f"profiles/trial/{JOBS}", a.read(JOBS))
    fleet.settle(a, b)
    a.remove("profiles/trial")
    a.write("profiles/trial/cron/ticker_heartbeat", "1")
    assert "the repo has 4 of its files" in a.run("sync", expect=3).out
    if allowed:
        a.sync("--allow-deletes")
        fleet.settle(a, b)
    assert b.has("profiles/trial/SOUL.md") != allowed
    assert [path for path in a.files() if path.startswith("profiles/")] == ["profiles/trial/cron/ticker_heartbeat"]
