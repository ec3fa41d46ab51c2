"""What `doctor` and the reports say about memory."""

import re
import subprocess

import pytest

from support.fleet import MEMORY
from support.tokens import fake_token


def pairs(home):
    findings = home.run("doctor", "--json", expect=None).json["findings"]
    return [line for each in findings if "two wordings" in each["message"] for line in each["details"]]


def test_doctor_lists_two_wordings_of_one_entry(fleet):
    a, b = fleet.join("a", "b")
    a.memory = ["Deploys happen on Fridays after lunch", "用户每天早上喝绿茶，不加糖", "The cat is called Miso"]
    fleet.settle(a, b)
    assert not pairs(a)
    a.edit(MEMORY, "Fridays", "Mondays")
    b.edit(MEMORY, "lunch", "the review")
    a.memory += ["用户每天早上喝绿茶，不加糖和奶"]
    assert not [line for line in pairs(b) if "Deploys" in line], "an edit that is yet to be sent is no pair"
    fleet.settle(a, b)
    assert [line[:5] for line in pairs(a)] == ["1. 用户", "1. 用户", "2. De", "2. De"]


def test_a_pair_shows_no_secret(fleet):
    a = fleet.join("a")
    a.memory = [f"The token is {fake_token()}", f"The token was {fake_token()}"]
    assert len(pairs(a)) == 2 and fake_token()[8:] not in str(pairs(a))


@pytest.mark.parametrize(("profile", "file"), [("", "MEMORY.md"), ("profiles/work/", "USER.md")])
def test_the_command_in_the_report_lets_everything_in(fleet, hermes, profile, file):
    a, b = fleet.join("a", "b")
    path = f"{profile}memories/{file}"
    for home in (a, b):
        home.write("profiles/work/config.yaml", "model: one\n")
        home.write(path, "\n§\n".join(f"{home.name}{number} ".ljust(100, "x") for number in range(12)))
    b.write("active_profile", "work\n")
    a.sync()
    [line] = re.findall(r"HERMES_HOME=.*", b.run("sync").out)
    assert line in b.run("status").out and line in b.run("doctor", expect=None).out
    subprocess.run(["bash", "-c", line], env=hermes.env(a.root), check=True, capture_output=True)
    assert not b.sync()["waiting"] and b.read(path).count("§") == 23
