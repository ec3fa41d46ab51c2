"""The table of commands. A command's module is imported only when it runs.

Each module has `configure(parser)` and `run(args) -> Reply`, and may have `EXAMPLES`, a text for its help.
`args.home` is a `Home`; `args.dry_run` is set for the commands that change something.
"""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str
    changes: bool = True


GROUPS: dict[str, dict[str, Command]] = {
    "Sync": {
        "init": Command("cli.init", "join a repo"),
        "sync": Command("cli.sync", "merge this home and the remote, both ways"),
        "merge": Command("cli.merge", "add only what is missing, from the remote or a backup"),
        "restore": Command("cli.restore", "make this home what the repo holds"),
        "demo": Command("cli.demo", "merge two sample homes in a scratch folder", changes=False),
    },
    "Look": {
        "status": Command("cli.status", "what would move, what needs you, who is behind", changes=False),
        "diff": Command("cli.diff", "the changes that sync would make", changes=False),
        "log": Command("cli.log", "which instance changed what, and when", changes=False),
        "conflicts": Command("cli.conflicts", "open conflicts of the whole fleet", changes=False),
        "verify": Command("cli.verify", "rebuild this instance in a scratch folder, and compare", changes=False),
        "doctor": Command("cli.doctor", "check the set-up and name the fixes"),
    },
    "Decide": {
        "resolve": Command("cli.resolve", "settle a conflict, or take or share an own value"),
        "undo": Command("cli.undo", "take back the last run in this home"),
        "rollback": Command("cli.rollback", "take back a commit or a bad day, on every machine"),
        "allow": Command("cli.allow", "release a unit wrongly held as a secret"),
        "jobs": Command("cli.jobs", "see and change where cron jobs run"),
    },
    "Unattended": {
        "tick": Command("hooks.tick", "the periodic job: silent unless it needs you"),
        "watch": Command("hooks.watch", "stay running, and tick within seconds of a write"),
        "schedule": Command("cli.schedule", "install or remove the periodic job"),
        "pre-deploy": Command("hooks.pre_deploy", "save everything before a machine is replaced"),
        "post-deploy": Command("hooks.post_deploy", "rebuild a home after a deploy"),
        "autocommit": Command("hooks.autocommit", "commit and push AGENTS.md alone"),
    },
    "Git and archives": {
        "checkout": Command("cli.checkout", "a work tree equal to the remote's tip"),
        "guard": Command("hooks.guard", "a git hook that rejects state.db and secrets"),
        "export": Command("cli.export", "write a zip for `hermes import`"),
    },
    "Context and memory banks": {
        "digest": Command("cli.digest", "write recent chat where every platform sees it"),
        "handoff": Command("cli.handoff", "put a note into a live session"),
        "summarize": Command("cli.summarize", "write a summary of each finished session"),
        "banks": Command("cli.banks", "snapshot, restore or consolidate Hindsight banks"),
    },
    "Shell": {
        "completion": Command("cli.completion", "print a shell completion script", changes=False),
    },
}

COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
