"""What agents and people do to a home's files, which are given as a dict from path to text.

Each edit writes a new word, such as `w12w`, so that the oracle can follow it without knowing any format.
"""

import json
import re
from itertools import count

from end_to_end.simulation.databases import FACTS
from end_to_end.simulation.skill_lives import life
from support.fleet import JOBS, MEMORY, job, skill_text
from support.tokens import fake_token

SECRET = fake_token()
FREE_FORM = "memories/USER.md"
ARCHIVE = "skills/.archive/"
PROFILE = "profiles/work/"
DATABASE = "scripts/rows.db"
MEMORY_LIMIT = 2200
SETTINGS = "model: small\n" + "".join(f"setting_{number}: {number}\n" for number in range(10))
"""What a config has besides the keys that are edited."""
SEPARATOR = "\n§\n"
WORD = re.compile(r"w\d+w")


def first_files(kinds):
    """A home has only the files that its history will edit, which keeps a run cheap."""
    new = (f"w{number}w" for number in count(10))

    def lines(count):
        return "".join(_line(next(new)) for _ in range(count))

    files = {
        script: {"scripts/a.txt": lines(3), "scripts/b.txt": lines(1)},
        skill: {
            "skills/one/SKILL.md": skill_text("one", lines(3)),
            "skills/one/notes.md": lines(1),
            "skills/two/SKILL.md": skill_text("two", lines(1)),
        },
        hook: {"hooks/greet/notes.txt": lines(1)},
        soul: {"SOUL.md": lines(3)},
        free_form: {FREE_FORM: lines(5).strip()},
        memory: {MEMORY: SEPARATOR.join(_entry(next(new), 600) for _ in range(2))},
        config: {"config.yaml": f"api_key: {SECRET}\n{SETTINGS}key_a: {next(new)}\nkey_b: {next(new)}\n"},
        cron: {JOBS: json.dumps({"jobs": [job("first", prompt=next(new))]})},
        fact: {FACTS: f"Row {next(new)}\nRow {next(new)}\n"},
        database: {DATABASE: f"Row {next(new)}\n"},
        profile: {
            f"{PROFILE}SOUL.md": lines(3),
            f"{PROFILE}scripts/a.txt": lines(2),
            PROFILE + MEMORY: _entry(next(new), 30),
        },
    }
    return {path: text for kind in files if kind in kinds for path, text in files[kind].items()}


def script(files, dice, word):
    _file(files, f"scripts/{dice.choice('aabc')}.txt", dice, word)


def hook(files, dice, word):
    _file(files, f"hooks/greet/{dice.choice(['notes', 'more'])}.txt", dice, word)


def soul(files, dice, word):
    files["SOUL.md"] = _edited(files.get("SOUL.md", ""), dice, word)


def free_form(files, dice, word):
    entries = files.get(FREE_FORM, "").split(SEPARATOR)
    at = dice.randrange(len(entries))
    entries[at] = _edited(entries[at] + "\n", dice, word).strip()
    files[FREE_FORM] = SEPARATOR.join(entries)


def skill(files, dice, word):
    name, action = dice.choice(["one", "one", "one", "two", "new"]), dice.random()
    found = [path for path in sorted(files) if path.endswith(f"/{name}/SKILL.md") and not path.startswith(ARCHIVE)]
    if not found:
        files[f"skills/{name}/SKILL.md"] = skill_text(name, _line(word()))
        return
    folder = dice.choice(found).removesuffix("SKILL.md")
    if action < 0.4:
        files[f"{folder}SKILL.md"] = _edited(files[f"{folder}SKILL.md"], dice, word)
    elif action < 0.6:
        _file(files, folder + dice.choice(["notes.md", "refs/more.md"]), dice, word)
    else:
        target = dice.choice([None, None, f"skills/filed/{name}/", f"skills/{name}/", f"{ARCHIVE}{name}/"])
        if target is None or not any(path.startswith(target) for path in files):
            taken = {path: files.pop(path) for path in list(files) if path.startswith(folder)}
            files |= {target + path.removeprefix(folder): text for path, text in taken.items() if target}


def memory(files, dice, word):
    """Entries are long enough that the limit is soon reached, and some must wait."""
    entries = [entry for entry in files.get(MEMORY, "").split(SEPARATOR) if entry]
    action, at = dice.random(), dice.randrange(len(entries) or 1)
    if action < 0.45 or not entries:
        entries.append(dice.choice([""] * 8 + ["[local] ", f"{SECRET} "]) + _entry(word(), dice.choice([30, 600])))
    elif action < 0.75:
        entries[at] = WORD.sub(word(), entries[at].replace(f"{SECRET} ", "")) + dice.choice(["", " and so on" * 30])
    else:
        del entries[at]
    if len(text := SEPARATOR.join(entries)) <= max(MEMORY_LIMIT, len(files.get(MEMORY, ""))):
        files[MEMORY] = text


def config(files, dice, word):
    key = f"key_{dice.choice('aabc')}"
    lines = [line for line in files.get("config.yaml", "").splitlines(True) if not line.startswith(key)]
    if dice.random() < 0.75 or not lines:
        lines.append(f"{key}: {word()}\n")
    files["config.yaml"] = "".join(lines)


def cron(files, dice, word):
    """Nobody resumes a job, so none may ever be enabled twice."""
    jobs, action = json.loads(files.get(JOBS, '{"jobs": []}'))["jobs"], dice.random()
    if action < 0.25 or not jobs:
        prompt = word()
        jobs.append(job(f"job{prompt.strip('w')}", prompt=prompt))
    elif action < 0.7:
        dice.choice(jobs)["prompt"] = word()
    elif action < 0.8:
        dice.choice(jobs).update(enabled=False, state="paused")
    else:
        jobs.remove(dice.choice(jobs))
    files[JOBS] = json.dumps({"jobs": jobs})


def fact(files, dice, word):
    _rows(files, FACTS, dice, word)


def database(files, dice, word):
    _rows(files, DATABASE, dice, word)


def profile(files, dice, word):
    inside = {path.removeprefix(PROFILE): files.pop(path) for path in list(files) if path.startswith(PROFILE)}
    dice.choice([script, soul, memory, skill])(inside, dice, word)
    files |= {PROFILE + path: text for path, text in inside.items()}


MIXES = (
    (script, skill),
    (skill, skill, soul),
    (skill, memory, hook),
    (script, memory, cron),
    (script, config, hook),
    (cron, config, soul),
    (memory, fact, free_form),
    (fact, skill, config),
    (profile, profile, script),
    (profile, cron, fact),
    (database, script, soul),
    (skill, life, life, life),
)
"""A history keeps to a few kinds of file, so that its edits collide."""


def _rows(files, path, dice, word):
    rows, action = files.get(path, "").splitlines(True), dice.random()
    if action < 0.6 and len(rows) > 1:
        rows.remove(dice.choice(rows))
    if action > 0.25 or not rows:
        rows.append(f"Row {word()}\n")
    files[path] = "".join(sorted(rows))


def _file(files, path, dice, word):
    if path in files and dice.random() < 0.3:
        del files[path]
    else:
        files[path] = _edited(files.get(path, ""), dice, word)


def _edited(text, dice, word):
    """With one line added, reworded or removed. Now and then the new line holds a secret."""
    lines = text.splitlines(True)
    worded = [at for at, line in enumerate(lines) if WORD.search(line)]
    at, action = dice.choice(worded or [len(lines)]), dice.random()
    if action < 0.15 and len(worded) > 1:
        del lines[at]
    elif action < 0.6 and worded:
        lines[at] = _line(word())
    else:
        lines.insert(dice.choice([at, len(lines)]), _line(word() + f" {SECRET}" * (action > 0.95)))
    return "".join(lines)


def _line(word):
    return f"- Mind {word}\n"


def _entry(word, length):
    return f"Fact {word} is" + f" x{word.strip('w')}" * (length // 4)
