"""Generates homes of the usual size (850 files, 10 MB) and multiples of it, the same for the same scale."""

import json
import random
from pathlib import Path

FILES, BYTES, SKILLS = 850, 10_000_000, 110
EDITED = "skills/category-0/skill-0/SKILL.md"


def vocabulary(rng: random.Random) -> tuple[list[str], list[float]]:
    """5,000 words, and how often each is used: by Zipf's law, as in prose."""
    words = ["".join(rng.choices("etaoinshrdlucmfwypvb", k=rng.randint(2, 10))) for _ in range(5000)]
    return words, [1 / rank for rank in range(1, len(words) + 1)]


def generate(root: Path, scale: int) -> None:
    """Skills of prose with a few binaries, the largest 1 MB per unit of scale; a 500-line config; full memory; jobs."""
    rng = random.Random(scale)
    words, weights = vocabulary(rng)
    lines = [" ".join(rng.choices(words, weights, k=11)) + "\n" for _ in range(20_000)]

    def write(path: str, data: str | bytes) -> None:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data.encode() if isinstance(data, str) else data)

    sections = (f"section_{n}:\n" + "".join(f"  part_{k}: {rng.choice(words)}\n" for k in range(9)) for n in range(50))
    write("config.yaml", "_config_version: 33\n" + "".join(sections))
    write("SOUL.md", "".join(lines[:20]))
    write("memories/MEMORY.md", "\n§\n".join("".join(rng.sample(lines, 3))[:200].strip() for _ in range(10)))
    schedule = {"kind": "interval", "minutes": 60, "display": "every 60m"}
    jobs = [{"id": f"{n:012x}", "name": f"job {n}", "prompt": lines[n], "schedule": schedule} for n in range(5 * scale)]
    write("cron/jobs.json", json.dumps({"jobs": jobs}, indent=2))
    write("skills/category-0/skill-0/assets/large.bin", rng.randbytes(1_000_000 * scale))

    count, skills = FILES * scale - 5, SKILLS * scale
    mean = (BYTES - 1_000_000) * scale / count
    for number in range(count):
        skill, nth = number % skills, number // skills
        folder = f"skills/category-{skill % 20}/skill-{skill}"
        size = int(rng.uniform(0.1, 1.9) * mean)
        text = "".join(rng.choices(lines, k=size // 60 + 1))[:size]
        if nth == 0:
            write(f"{folder}/SKILL.md", f"---\nname: skill-{skill}\ndescription: Number {skill}\n---\n{text}\n")
        elif nth == 7 and skill % 3 == 0:
            write(f"{folder}/assets/picture.png", rng.randbytes(size))
        else:
            write(f"{folder}/{'templates' if nth == 1 else 'references'}/part-{nth}.md", text)
