"""Skills with enough lines to merge, and real Hermes as the one that seeds and loads them."""

import json

from support.fleet import skill_text
from support.hermes import Hermes

STEPS = "".join(f"Step {number}.\n" for number in range(1, 10))

_LOAD = """
import json, os, pathlib
from tools import skills_tool

result = {{}}
for home in {homes!r}:
    os.environ["HERMES_HOME"], skills_tool.SKILLS_DIR = home, pathlib.Path(home, "skills")
    folders = {{file.parent for file in skills_tool.SKILLS_DIR.rglob("SKILL.md") if ".archive" not in file.parts}}
    declared = (skills_tool._parse_frontmatter((folder / "SKILL.md").read_text())[0]["name"] for folder in folders)
    answers = {{name: json.loads(skills_tool.skill_view(name)) for name in (*declared, *(f.name for f in folders))}}
    result[home] = {{name: answer.get("error", "") for name, answer in answers.items()}}
"""


def refused_by_hermes(*homes):
    """By home: the names of its skills by which real Hermes loads none, with its words."""
    answers = Hermes("0.19.0").python(homes[0].root, _LOAD.format(homes=[str(home.root) for home in homes]))
    refused = {home.name: {name: why for name, why in answers[str(home.root)].items() if why} for home in homes}
    return {name: names for name, names in refused.items() if names}


def skills_of(home):
    paths = (path for path in home.files() if path.endswith("/SKILL.md") and ".archive" not in path)
    return sorted(path.removeprefix("skills/").removesuffix("/SKILL.md") for path in paths)


def move(home, old, new):
    (home / f"skills/{new}").parent.mkdir(parents=True, exist_ok=True)
    (home / f"skills/{old}").rename(home / f"skills/{new}")


def release(*folders, words="", descriptions=()):
    """The files of a made-up release's bundle."""
    skills = {f"{folder}/SKILL.md": skill_text(folder.rpartition("/")[2], STEPS + words) for folder in folders}
    return skills | {f"{folder}/DESCRIPTION.md": f"About {folder}. {words}\n" for folder in descriptions}


def seed(home, files, then=""):
    """Have real Hermes seed a home from a bundle, as it does at every start."""
    bundle = home.root.parent / f"bundle-{abs(hash(json.dumps(files)))}"
    for path, text in files.items():
        if not (bundle / path).exists():
            (bundle / path).parent.mkdir(parents=True, exist_ok=True)
            (bundle / path).write_text(text)
    code = f"from tools.skills_sync import reset_bundled_skill, sync_skills\nsync_skills(quiet=True)\n{then}"
    Hermes("0.19.0").python(home.root, code, HERMES_BUNDLED_SKILLS=str(bundle))
