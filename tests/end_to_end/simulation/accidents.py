"""What befalls a machine without anybody meaning it, and the set-ups that can pass for an accident.

Each accident is clearly one: a single place that steps back is a revert, and a small loss is an edit. So it strikes
only files on which the home and the repo agree, and a sync sees it at once. The agent then works on, until a person
mends the home or lets the accident through.
"""

import json
import re
import shutil
from pathlib import Path
from tempfile import mkdtemp

from end_to_end.simulation import edits
from end_to_end.simulation.databases import FACTS, Writer
from end_to_end.simulation.exclusions import EXCLUSIONS, NOTHING
from end_to_end.simulation.oracle import covers, is_damaged, jobs, words
from end_to_end.simulation.skill_lives import called_by_their_folders, was_moved_in
from end_to_end.simulation.stage import STATE, difference, lay_out, read_home, snapshot, write_home
from replicator.home import Home, default_remote
from replicator.operations.join import Joining
from replicator.operations.restore import restore
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.steering.resolve import keep
from replicator.strategies.model import Standing
from replicator.system.errors import ReplicatorError
from support.fleet import JOBS, MEMORY, job, skill_text

GUEST = "guest"


def change_exclusions(world, name, dice):
    world.exclude(name, dice.choice(EXCLUSIONS))
    return world.sync(name)


def link_a_skill(world, name, dice):
    """A skill moves to a person's own folder, and leaves a link in its place."""
    folder = world.folder / name / dice.choice(["skills/one", "skills/two"])
    if folder.is_symlink() or not (folder / "SKILL.md").exists():
        return False
    world.story.append(f"{name}: turns skills/{folder.name} into a link")
    folder.symlink_to(folder.rename(world.folder / f"outside-{world.word()}"))
    return world.sync(name)


def alias(world, name, dice):
    """One home links a second name to a folder. Others get plain files, and one of them deletes the second name."""
    copies = [path for path in world.homes[name] if "/alias" in path]
    if copies and not (world.folder / name / copies[0]).parent.is_symlink():
        world.change(name, {copies[0]: None})
    elif not copies:
        tree, word = dice.choice(["scripts", "skills"]), world.word()
        kit, link = f"kit{word.strip('w')}", f"{tree}/alias{word.strip('w')}"
        world.change(name, {f"{tree}/{kit}/SKILL.md": skill_text(kit, f"{word}\n")})
        with world.editing(name):
            (world.folder / name / link).symlink_to(kit)
    else:
        return False
    return world.sync(name)


def old_files(world, name, dice):
    """An rsync of an old copy, with or without --delete."""
    if not (world.pasts and world.settled(name)):
        return False
    then = dice.choice(world.pasts[: len(world.pasts) // 2 + 1])
    changes = _older_versions(world, name, then)
    if len({_place(path) for path in changes if _plainly_steps_back(world, name, path, then[path])}) < 2:
        return False
    gone_since = then.keys() - world.homes[name].keys() - world.remote.files.keys()
    changes |= {path: then[path] for path in sorted(gone_since) if path.startswith("scripts/")}
    if dice.random() < 0.5:
        changes |= {path: None for path in world.agreed(name) if path.startswith("scripts/") and path not in then}
    return _strike(world, name, "old files", changes, dice)


def stale_copy(world, name, dice):
    """A new machine starts from an old copy of a home, does some work of its own, and joins. Later it is scrapped."""
    if not world.pasts:
        return False
    then = dice.choice(world.pasts)
    guest = f"{GUEST}{world.word().strip('w')}"
    world.story.append(f"{guest}: starts from an old copy")
    write_home(world.folder / guest, then)
    world.homes[guest] = read_home(world.folder / guest)
    world.change(guest, {(work := f"scripts/{guest}.txt"): f"{world.word()}\n"})
    world.strike(guest, then, words(then))
    world.join(guest)
    reported = {note.path for note in world.sync(guest).notes}
    apart = world.oracle.unreported(world.homes[guest], world.remote.files, reported)
    assert work in world.remote.files, "a joining home's own work did not arrive"
    assert not apart, f"a stale copy did not catch up: {sorted(apart)}"
    del world.homes[guest]
    world.mended(guest)
    return True


def vm_snapshot(world, name, dice):
    """The first time a snapshot is taken, and the second time the whole disk goes back to it."""
    if name not in world.snapshots:
        if world.settled(name) and not world.has_links(name) and world.agrees_wholly(name):
            world.story.append(f"{name}: a snapshot is taken")
            world.snapshots[name] = snapshot(world.folder / name)
        return False
    if not world.settled(name):
        return False
    had = words(world.homes[name])
    with world.accident(name, "a snapshot is put back"):
        lay_out(world.folder / name, world.snapshots.pop(name))
    world.put_back[name] = words(world.homes[name]) - had
    world.strike(name, (), world.put_back[name])
    world.sync(name)
    world.mended(name)
    return True


def cloned_home(world, name, dice):
    """Two machines with one disk image, host name and path. The one that is found out is scrapped."""
    if not world.settled(name) or world.has_links(name):
        return False
    world.story.append(f"{name}: is cloned")
    root, reports = world.folder / name, [None, None]
    twins = dice.choice([_WholeDisks, _Volumes])(root)
    for twin in (0, 1, 0, 1):
        twins.switch_to(twin)
        world.homes[name] = read_home(root)
        if reports[twin] is None:
            world.change(name, {f"scripts/twin{world.word().strip('w')}.txt": f"{world.word()}\n"}, owed=False)
        reports[twin] = world.sync(name)
        firing = [job["id"] for job in jobs(world.homes[name]) if job["enabled"]]
        assert not (reports[twin].displaced and firing), f"a clone that was found out fires {firing}"
    found_out = [bool(report.displaced) for report in reports]
    assert sorted(found_out) == [False, True], f"of two homes under one name, {sum(found_out)} were found out"
    twins.switch_to(found_out.index(False))
    world.snapshots.pop(name, None)
    world.homes[name] = read_home(root)
    return world.sync(name)


class _WholeDisks:
    """Two homes that take turns at one path, and have the same inode."""

    def __init__(self, root):
        self._root, self._twin, self._other = root, 0, snapshot(root)

    def switch_to(self, twin):
        if twin != self._twin:
            other, self._other, self._twin = self._other, snapshot(self._root), twin
            lay_out(self._root, other)


class _Volumes:
    """Two homes that take turns at one path, of which one is a copy of the other's files."""

    def __init__(self, root):
        self._root, self._twin, self._shelf = root, 0, Path(mkdtemp(dir=root.parent))
        shutil.copytree(root, self._shelf / "1")

    def switch_to(self, twin):
        self._root.rename(self._shelf / str(self._twin))
        (self._shelf / str(twin)).rename(self._root)
        self._twin = twin


def lost_state(world, name, dice):
    if not (world.settled(name) and world.agrees_wholly(name)):
        return False
    world.story.append(f"{name}: loses {STATE}")
    shutil.rmtree(world.folder / name / STATE)
    world.snapshots.pop(name, None)
    try:
        sync(Home(world.folder / name), Request())
    except ReplicatorError as error:
        assert str(world.remote.path) in f"{error} {error.hint}", f"it does not say where it synced: {error}"
    assert not default_remote().exists(), "a home that lost its state fell back to a new local repo"
    world.restore(name)
    return True


def cloned_profile(world, name, dice):
    """`hermes profile create --clone-all` copies our folder along with the rest."""
    if not world.settled(name):
        return False
    root, word = world.folder / name, world.word()
    profile = f"profiles/clone{word.strip('w')}"
    world.change(name, {f"{profile}/SOUL.md": f"{word}\n"})
    shutil.copytree(root / STATE, root / profile / STATE)
    world.sync(name)
    assert word in words(world.remote.files), "a cloned profile was not saved"
    return True


def large_loss(world, name, dice):
    """A component grows and is saved, and then most of it goes."""
    if not world.settled(name):
        return False
    agreed, files = world.agreed(name), world.homes[name]
    losses = [_lose_category, _lose_scripts]
    losses += [loss for path, loss in _DOCUMENT_LOSSES.items() if path in agreed and path in files] * 3
    losses += [_lose_profile] * 3 * any(path.startswith(edits.PROFILE) for path in agreed)
    changes = dice.choice(losses)(world, name)
    if not (changes and changes.keys() <= set(world.agreed(name))):
        return False
    return _strike(world, name, "a large loss", changes, dice)


def nul_bytes(world, name, dice):
    """What a file system leaves after a power cut: the right length, and no content."""
    paths = world.agreed(name) if world.settled(name) else []
    if not (texts := [path for path in paths if not path.endswith(".db") and words({path: world.homes[name][path]})]):
        return False
    path = dice.choice(texts)
    return _strike(world, name, "NUL bytes", {path: "\0" * len(world.homes[name][path])}, dice)


def zero_bytes(world, name, dice):
    if not (jobs(world.homes[name]) and world.settled(name) and JOBS in world.agreed(name)):
        return False
    return _strike(world, name, "zero bytes", {JOBS: ""}, dice)


def config_reset(world, name, dice):
    if not (edits.config in world.kinds and world.settled(name)):
        return False
    if "config.yaml" not in world.remote.files or edits.SETTINGS not in world.homes[name].get("config.yaml", ""):
        return False
    text = dice.choice(["_config_version: 23\n", "display:\n  skin: default\nagent:\n  max_turns: 90\n"])
    return "config.yaml" in world.agreed(name) and _strike(world, name, "a reset", {"config.yaml": text}, dice)


def open_writer(world, name, dice):
    """A program opens a database and commits a row. It stays open over the next steps, until it commits its last."""
    if edits.DATABASE not in world.homes[name]:
        return False
    was_open = name in world.writers
    if not was_open:
        world.writers[name] = Writer(world.folder / name / edits.DATABASE)
    world.story.append(f"{name}: a writer has the database open")
    with world.editing(name):
        world.writers[name].add(f"Row {world.word()}")
    if was_open and dice.random() < 0.6:
        world.close_writer(name)
    return world.sync(name)


def mend(world, name):
    (_let_through if name in world.meant else _keep_the_fleets)(world, name)
    world.mended(name)


def may_allow_deletes(world, name):
    """Whether `--allow-deletes` would spread nothing that the person does not mean. It never lets damage through."""
    struck, files = world.struck.get(name, ()), world.homes[name]
    return name in world.meant or all(is_damaged(path, files.get(path, "")) for path in struck)


def _let_through(world, name):
    accidents, _ = _held_at(world.struck[name], world.sync(name, allow_deletes=True))
    assert not accidents, f"--allow-deletes did not let through: {accidents}"
    world.tally["letting through"] += 1


def _keep_the_fleets(world, name):
    """With the command for what the home reports."""
    struck, home = world.struck[name], Home(world.folder / name)
    # No command drops the only copy of a secret, so the person takes it out of a damaged file first.
    texts = {path: text for path, text in world.homes[name].items() if is_damaged(path, text)}
    if cleaned := {path: text.replace(edits.SECRET, "") for path, text in texts.items() if edits.SECRET in text}:
        world.change(name, cleaned)
    report, places = world.sync(name), set(map(_place, struck))
    # A skill that the fleet has deleted meanwhile is held whole, and must be settled whole.
    struck |= {note.path for note in report.notes if note.cause.is_accident and _place(note.path) in places}
    accidents, others = _held_at(struck, report)
    _give_up_held_edits(world, name, accidents + others)
    if accidents:
        _keep(world, name, accidents)
    if damaged := [path for path in others if _fleet_has(world, path)]:
        with world.running(name, f"restore --only {' '.join(damaged)}"):
            restore(home, Joining(), only=tuple(damaged))
    unreadable = [path for path in others if is_damaged(path, world.homes[name].get(path, "{}"))]
    if moved := [path for path in unreadable if was_moved_in(world.remote.files, path)]:
        # Deleting such a file by hand would follow the skill, as any edit does.
        with world.running(name, f"resolve --keep {' '.join(moved)}"):
            keep(home, moved)
    # What the fleet has deleted or emptied meanwhile is left for the person to delete.
    still_damaged = [path for path, text in world.homes[name].items() if is_damaged(path, text)]
    if junk := [path for path in still_damaged if not _fleet_has(world, path)]:
        with world.accident(name, "the damaged file is thrown away"):
            write_home(home.root, dict.fromkeys(junk))
    world.oracle.check_mended(name, {path: text for path, text in world.homes[name].items() if path in struck})
    world.mendings.add(world.last_run(name))
    world.tally["mending"] += 1


def _keep(world, name, paths):
    """If that is refused since another skill has taken the name, the person calls that one by its folder."""
    home = Home(world.folder / name)
    with world.running(name, f"resolve --keep {' '.join(paths)}"):
        refused = {result.path: result.refused for result in keep(home, paths).results if result.refused}
    namesakes = {found[1] for why in refused.values() if (found := re.search(r"(\S+) is called \S+ too", why))}
    if namesakes:
        world.change(name, called_by_their_folders(world.homes[name], namesakes))
        with world.running(name, f"resolve --keep {' '.join(refused)}"):
            keep(home, list(refused))


def _fleet_has(world, path):
    return path == "config.yaml" or bool(words({path: world.remote.files.get(path, "")}))


def _give_up_held_edits(world, name, held):
    """The fleet's version replaces a struck file or unit, along with what the agent has done to it since."""
    paths = {path for path in world.struck[name] if covers(held, path)}
    here, there = ({path: side.get(path, "") for path in paths} for side in (world.homes[name], world.remote.files))
    by_entry = {path: text for path, text in here.items() if path.endswith((MEMORY, FACTS)) and "\0" not in text}
    world.oracle.gave_up(name, words(here) - words(by_entry), there)


def end_all(world):
    for name in world.names:
        world.close_writer(name)
        if name in world.struck:
            mend(world, name)
        world.exclude(name, NOTHING)


def _held_at(paths, report):
    """Where these paths are held as an accident, and where for another cause."""
    notes = [note for note in report.standing(Standing.HELD) if any(covers([note.path], path) for path in paths)]
    accidents = {note.path for note in notes if note.cause.is_accident}
    return sorted(accidents), sorted({note.path for note in notes} - accidents)


def _strike(world, name, what, changes, dice):
    before = world.homes[name]
    loses_profile = what == "a large loss" and all(path.startswith(edits.PROFILE) for path in changes)
    with world.accident(name, what):
        write_home(world.folder / name, changes)
        if loses_profile:
            # A scheduler that is still running makes its folder again.
            shutil.rmtree(world.folder / name / edits.PROFILE)
            (world.folder / name / edits.PROFILE / "cron").mkdir(parents=True)
    after = world.homes[name]
    world.strike(name, {*changes, *difference(before, after)}, words(after) - words(before))
    report = world.sync(name)
    is_damage = any(is_damaged(path, text) for path, text in changes.items() if text is not None)
    if not is_damage and dice.random() < 0.3:
        world.story.append(f"{name}: it was meant")
        world.meant[name], world.brought[name] = world.brought[name], set()
        world.oracle.meant(name, before, after, world.remote.files)
        if loses_profile:
            mend(world, name)  # Once the profile is made anew, what it lacks are missing folders, which come back.
    return report


def _older_versions(world, name, then):
    """A database that is written row by row equals no earlier version."""
    paths = [path for path in world.agreed(name) if path in then and path != edits.DATABASE]
    return {path: then[path] for path in paths if words({path: then[path]}) != words({path: world.homes[name][path]})}


def _plainly_steps_back(world, name, path, text):
    """It regains a word and loses one, to a version that the repo had only once."""
    old, new = words({path: text}), words({path: world.homes[name][path]})
    return bool(old - new and new - old) and world.had_once(path, text) and path != "config.yaml"


def _place(path):
    skill = re.match(r".*skills/(filed/)?\w+/", path)
    return skill[0] if skill else path


def _grow(world, name, changes):
    world.change(name, changes)
    world.sync(name)
    return world.homes[name]


def _lose_category(world, name):
    if any(path.startswith("skills/team/") for path in world.homes[name]):
        return {path: None for path in world.homes[name] if path.startswith("skills/team/")}
    new = {f"skills/team/{skill}/SKILL.md": skill_text(skill, f"{world.word()}\n") for skill in ("x", "y", "z")}
    _grow(world, name, new)
    return dict.fromkeys(new)


def _lose_scripts(world, name):
    if not any(path.startswith("scripts/batch/") for path in world.homes[name]):
        _grow(world, name, {f"scripts/batch/{number}.txt": f"{world.word()}\n" for number in range(6)})
    scripts = [path for path in sorted(world.homes[name]) if path.startswith("scripts/")]
    return dict.fromkeys(scripts[1:]) if len(scripts) > 5 else {}


def _lose_profile(world, name):
    return {path: None for path in world.homes[name] if path.startswith(edits.PROFILE)}


def _lose_memories(world, name):
    entries = [*filter(None, [world.homes[name][MEMORY]]), *(f"Note {world.word()}" for _ in range(6))]
    if len(text := edits.SEPARATOR.join(entries)) > edits.MEMORY_LIMIT:
        return {}
    return {MEMORY: _grow(world, name, {MEMORY: text})[MEMORY].split(edits.SEPARATOR)[0]}


def _lose_facts(world, name):
    text = world.homes[name][FACTS] + "".join(f"Row {world.word()}\n" for _ in range(6))
    return {FACTS: _grow(world, name, {FACTS: text})[FACTS].splitlines(True)[0]}


def _lose_jobs(world, name):
    new = [job(f"job{word.strip('w')}", prompt=word) for word in (world.word() for _ in range(6))]
    files = _grow(world, name, {JOBS: json.dumps({"jobs": jobs(world.homes[name]) + new})})
    return {JOBS: json.dumps({"jobs": jobs(files)[:1]})}


_DOCUMENT_LOSSES = {MEMORY: _lose_memories, FACTS: _lose_facts, JOBS: _lose_jobs}
