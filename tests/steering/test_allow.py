from support.hints import hint, paste
from support.tokens import fake_token

SCRIPT = "scripts/example.sh"


def test_a_release_names_one_value_so_another_secret_in_the_file_is_still_caught(fleet, pair):
    a, b = pair
    a.write(SCRIPT, f"echo {fake_token(1)}\n")
    allowing = hint(a.run("sync", expect=3), "allow")
    assert allowing == hint(a.run("allow"), "allow")
    assert "would allow" in paste(f"{allowing} --dry-run").out and SCRIPT not in fleet.paths()
    paste(allowing)
    b.sync()
    assert b.read(SCRIPT) == a.read(SCRIPT)
    a.write(SCRIPT, a.read(SCRIPT) + f"echo {fake_token(2)}\n")
    a.sync(expect=3)
    assert fake_token(2).encode() not in fleet.everything()


def test_a_setting_wrongly_kept_as_a_secret_is_released(pair):
    a, b = pair
    a.edit("config.yaml", "dark\n", "dark\n  leader_key: space\n")
    a.sync()
    (kept,) = a.run("allow", "--json").json["kept"]
    assert kept["unit"] == "display.leader_key"
    a.run("allow", kept["fingerprint"])
    b.sync()
    assert b.config["display"]["leader_key"] == "space"


def test_any_machine_can_allow_and_revoke(fleet, pair):
    a, b = pair
    a.write(SCRIPT, f"echo {fake_token()}\n")
    (fingerprint,) = a.sync(expect=3)["held"][0]["fingerprints"]
    assert "nothing on this machine" in b.run("allow", fingerprint).out
    assert a.run("allow", "--json").json["allowed"] == [fingerprint]
    b.run("allow", "--revoke", fingerprint)
    a.sync(expect=3)
    b.run("allow", "--revoke", fingerprint, expect=1)


def test_a_wrong_word_is_not_repeated(pair):
    assert "hunter2" not in pair[0].run("allow", "hunter2", expect=2).err
