"""What Windows does with files: open ones, read-only ones, junctions and long paths."""

import sqlite3
from contextlib import closing

from support.fleet import skill_text
from support.wine import on_z

FOLDER = "skills/notes"


def held(report):
    return {note["path"]: note["reason"] for note in report["held"]}


def sharing(mixed, files):
    linux, windows = mixed
    linux.skill("notes", files=files)
    linux.sync()
    windows.sync()
    return linux, windows


def test_a_file_that_is_open_for_a_moment_is_waited_for_unless_it_is_written(mixed):
    linux, windows = sharing(mixed, {"busy.md": "One.\n\nTwo.\n\n", "busy.txt": "Old.\n"})
    linux.edit(f"{FOLDER}/busy.md", "One.", "1.")
    linux.remove(f"{FOLDER}/busy.txt")
    linux.sync()
    windows.stand_ins = ["scanner"]
    windows.sync()
    assert windows.read(f"{FOLDER}/busy.md").startswith("1.") and not windows.has(f"{FOLDER}/busy.txt")

    linux.edit(f"{FOLDER}/busy.md", "1.", "First.")
    linux.sync()
    windows.stand_ins = ["editor"]
    assert list(held(windows.sync(expect=3))) == [f"{FOLDER}/busy.md"]
    windows.stand_ins = []
    windows.sync()
    assert windows.read(f"{FOLDER}/busy.md") == "First.\n\nTwo.\n\nSaved just now.\n"


def test_a_file_or_database_that_stays_open_is_held_and_the_rest_arrives(mixed):
    def store(value):
        with closing(sqlite3.connect(mixed[0] / FOLDER / "data.db")) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS rows (value)")
            database.execute("INSERT INTO rows VALUES (?)", [value])

    mixed[0].skill("notes")
    store(1)
    linux, windows = sharing(mixed, {"open.md": "Old.\n", "other.md": "Old.\n"})
    linux.skill("notes", files={"open.md": "New.\n", "other.md": "New.\n"})
    store(2)
    linux.sync()
    keep_open = """if True:
        import os, sqlite3, sys
        os.chdir(sys.argv[1])
        file, database = open("open.md"), sqlite3.connect("data.db")
        print(*database.execute("SELECT * FROM rows"), flush=True)
        sys.stdin.read()
    """
    with windows.wine.started("-c", keep_open, windows / FOLDER) as other:
        assert other.stdout.readline().strip() == "(1,)"
        reasons = held(windows.sync(expect=3))
        other.communicate()
    assert reasons.keys() == {f"{FOLDER}/open.md", f"{FOLDER}/data.db"}
    assert all("another program has" in reason for reason in reasons.values())
    assert (windows.read(f"{FOLDER}/open.md"), windows.read(f"{FOLDER}/other.md")) == ("Old.\n", "New.\n")
    windows.sync()
    assert windows.files() == linux.files()


def test_a_read_only_file_is_replaced_or_removed_and_stays_read_only(mixed):
    mixed[0].write("SOUL.md", "Old.\n")
    linux, windows = sharing(mixed, {"kept.md": "Old.\n", "gone.md": "Old.\n"})
    kept = ["SOUL.md", f"{FOLDER}/kept.md"]
    for path in (*kept, f"{FOLDER}/gone.md"):
        (windows / path).chmod(0o444)
    for path in kept:
        linux.write(path, "New.\n")
    linux.remove(f"{FOLDER}/gone.md")
    linux.sync()
    windows.stand_ins = ["read_only_for_all"]
    windows.sync()
    assert windows.files() == linux.files()
    assert not any((windows / path).stat().st_mode & 0o200 for path in kept)


def test_a_junction_is_a_link(fleet, mixed):
    linux, windows = mixed
    for name, file, text in (("private", "diary.md", "Dear diary.\n"), ("lent", "SKILL.md", skill_text("lent"))):
        (fleet.folder / name).mkdir()
        (fleet.folder / name / file).write_text(text)
    windows.skill("notes")
    windows.write("sessions/chat.md", "Dear chat.\n")
    links = {f"{FOLDER}/out": fleet.folder / "private", f"{FOLDER}/chats": windows / "sessions"}
    for path, target in {**links, "skills/lent": fleet.folder / "lent"}.items():
        (windows / path).symlink_to(target)
    windows.stand_ins = ["junctions"]
    reasons = held(windows.sync(expect=3))
    assert reasons.keys() == links.keys() and all("it is a link" in reason for reason in reasons.values())
    assert b"Dear" not in fleet.everything()

    linux.sync()
    linux.remove("skills/lent")
    linux.sync()
    assert "junction removed: lent" in windows.run("sync", expect=3).err
    assert (fleet.folder / "lent/SKILL.md").exists()


def test_a_path_that_is_too_long_is_held_and_never_taken_for_deleted(fleet, mixed):
    room = 259 - len(on_z(mixed[1] / FOLDER)) - 1
    longest, too_long, too_deep = "a" * room, "b" * (room + 1), f"{'c' * room}/page.md"
    linux, windows = sharing(mixed, {too_long: "Here already.\n", too_deep: "Here already.\n"})
    arriving = ["d" * (room + 1), f"{'e' * (room - 5)}/f"]
    linux.skill("notes", files=dict.fromkeys([longest, *arriving], "New.\n"))
    linux.sync()
    windows.stand_ins = ["short_paths"]
    reasons = held(windows.sync(expect=3))
    assert reasons.keys() == {f"{FOLDER}/{name}" for name in (too_long, "c" * room, *arriving)}
    assert all("LongPathsEnabled" in reason for reason in reasons.values())
    assert windows.has(f"{FOLDER}/{longest}")
    assert {f"{FOLDER}/{name}" for name in (too_long, too_deep, *arriving)} <= set(fleet.paths())
