"""Skills through their whole life, and the check that no run makes a name ambiguous. It imports nothing of the product.

A renamed skill's folder is `NAME-2`, so that the oracle still knows it for the same subject.
"""

import hashlib
import re

from support.fleet import skill_text

STOCK = "songs"
_MANIFEST = "skills/.bundled_manifest"
_PLACES = ("skills/", "skills/filed/", "skills/mine/")
_SKILL = re.compile(r"(?P<profile>.*)skills/(?!\.archive/)(?:.*/)?(?P<folder>[^/]+)/SKILL\.md")


def claimants(files):
    """By profile and name, the skills that Hermes would find."""
    found = {}
    for path, text in files.items():
        if (skill := _SKILL.fullmatch(path)) and not path.startswith("instances/"):
            for name in {skill["folder"], *re.findall(r"(?m)^name: (.*)$", text)[:1]}:
                found.setdefault((skill["profile"], name), set()).add(path)
    return found


def life(files, dice, word):
    """An edit that makes, changes, moves, renames or archives a skill. Like Hermes' own, it takes no name twice."""
    subject, action = dice.choice(["one", "new", "new", STOCK]), dice.random()
    folders = [match[1] for path in sorted(files) if (match := re.fullmatch(_folder_of(subject), path))]
    after = dict(files)
    if not folders:
        if subject != STOCK:
            after[f"{dice.choice(_PLACES)}{subject}/SKILL.md"] = skill_text(subject, f"- Mind {word()}\n")
    elif action < 0.3 or subject == STOCK:
        path = folders[0] + dice.choice(["SKILL.md", "notes.md"])
        after[path] = files.get(path, "") + f"- Mind {word()}\n"
    elif action < 0.6:
        _move(after, folders[0], dice.choice(_PLACES) + folders[0].split("/")[-2] + "/")
    elif action < 0.75:
        _call(after, folders[0], dice.choice([subject, "wanted"]))
    elif action < 0.9:
        name = dice.choice([subject, f"{subject}-2"])
        _call(after, folders[0], name)
        _move(after, folders[0], f"{dice.choice(_PLACES)}{name}/")
    else:
        _move(after, folders[0], f"skills/.archive/{subject}/")
    if not _made_ambiguous(files, after):
        files.clear()
        files.update(after)


def _folder_of(subject):
    return rf"(skills/(?:filed/|mine/)?{subject}(?:-2)?/)SKILL\.md"


def _call(files, folder, name):
    files[f"{folder}SKILL.md"] = re.sub(r"(?m)^name: .*$", f"name: {name}", files[f"{folder}SKILL.md"], count=1)


def _move(files, old, new):
    if not any(path.startswith(new) for path in files):
        files |= {new + path.removeprefix(old): files.pop(path) for path in list(files) if path.startswith(old)}


def seed_or_reset(world, name, dice):
    """Hermes seeds its one bundled skill, or a person resets it. Each home has a release of its own."""
    files = world.homes[name]
    if life not in world.kinds or name in world.struck or not (world.folder / name / "skills").is_dir():
        return False
    manifests = sorted(claimants(files).get(("", STOCK), ()))
    folder = manifests[0].removesuffix("SKILL.md") if manifests else f"{dice.choice(_PLACES)}{STOCK}/"
    text = skill_text(STOCK, f"As shipped to {name}.\n")
    world.story.append(f"{name}: Hermes {'resets' if manifests else 'seeds'} {folder}")
    world.tally["resets" if manifests else "seedings"] += 1
    digest = hashlib.md5(f"SKILL.md{text}".encode()).hexdigest()
    (world.folder / name / _MANIFEST).write_text(f"{STOCK}:{digest}\n")
    world.change(name, dict.fromkeys(path for path in files if path.startswith(folder)) | {f"{folder}SKILL.md": text})
    return True


def called_by_their_folders(files, folders):
    """The changed manifests."""
    changed = {path: files[path] for folder in folders if (path := f"{folder}/SKILL.md") in files}
    for path in changed:
        _call(changed, path.removesuffix("SKILL.md"), path.split("/")[-2])
    return changed


def was_moved_in(tip, path):
    """Whether the repo has this file of a skill in another place only."""
    ending = "/" + "/".join(path.split("/")[-2:])
    return path not in tip and any(other.startswith("skills/") and other.endswith(ending) for other in tip)


def stock_subjects(tip):
    """The repo may have the bundled skill without a word in it."""
    return {f"skill {STOCK}"} if any(f"/{STOCK}/" in path for path in tip) else set()


def _made_ambiguous(before, after):
    had = claimants(before)
    return {name: paths for name, paths in claimants(after).items() if len(paths) > max(len(had.get(name, ())), 1)}


class Names:
    """Follows the names through the runs of one history."""

    def __init__(self):
        self._cut_short = {}
        """By home: its files when a run was killed between an arrival and a removal, and the names left ambiguous."""

    def check_run(self, who, before, after, killed, what, troubled):
        """`before` and `after` each have the home and the tip. An undo puts back what was there, whatever its name."""
        (old_home, old_tip), (home, tip) = before, after
        was_edited_meanwhile = any(_SKILL.fullmatch(path) and "name:" not in text for path, text in old_home.items())
        left, pending = self._cut_short.pop(who, (None, set()))
        pending = pending if left == old_home else set()
        if what == "undo" or was_edited_meanwhile:
            return
        saved = {path.removeprefix(f"instances/{who}/"): text for path, text in tip.items()}
        for name, paths in _made_ambiguous(old_home, home).items():
            is_copied = paths <= claimants(tip).get(name, set()) or paths <= claimants(saved).get(name, set())
            if is_copied and (name not in claimants(old_home) or what.startswith("resolve")):
                continue  # Another home has them so, and this one had no working skill to spoil, or a person asked.
            assert killed, f"a name became ambiguous in {who}: {sorted(paths)}"
            pending.add(name)
        for name, paths in _made_ambiguous(old_tip, tip).items():
            is_own = len(claimants(old_home).get(name, ())) > 1 and name not in pending
            is_a_rivals = troubled and not paths & (old_home.keys() - old_tip.keys())
            assert is_own or is_a_rivals, f"a name became ambiguous in the repo: {sorted(paths)}"
        pending = {name for name in pending if len(claimants(home).get(name, ())) > 1}
        self._cut_short[who] = home, pending
        if what == "sync" and not troubled and all(("", STOCK) in claimants(files) for files in (old_home, old_tip)):
            is_kept = ("", STOCK) in claimants(tip) and ("", STOCK) in claimants(home)
            assert is_kept, f"the bundled skill, which both had, left {who} or the repo"

    def check_at_rest(self, homes, reported):
        for who, (left, pending) in self._cut_short.items():
            for name in pending if left == homes.get(who) else ():
                paths = claimants(left)[name]
                assert paths & reported[who], f"a killed run left a name ambiguous in {who}: {sorted(paths)}"
