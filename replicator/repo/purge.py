"""The one recipe that takes a text or a file out of a repo's history, and the rules that it gives git filter-repo."""

import shlex
from collections.abc import Iterable, Sequence

from replicator.git.address import parse_address
from replicator.git.model import ENCRYPTED_INDEX, ENCRYPTED_REFS, MARKER, PIECES
from replicator.settings.schema import Settings
from replicator.strategies.text.known_values import KnownValue
from replicator.strategies.text.stand_ins import PURGED
from replicator.system.hints import command

RULES_FILE = "purge-rules.txt"

_RULES = f"../{RULES_FILE}"
# filter-repo's own replacement passes over every file that has a NUL in it.
_IN_BINARY_FILES = (
    f'for rule, new in FilteringOptions.get_replace_text("{_RULES}")["regexes"] if b"\\0" in blob.data else (): '
    "blob.data = rule.sub(new, blob.data)"
)


def rules_for(texts: Iterable[KnownValue]) -> bytes:
    """Each text in every spelling. The longest comes first, since it may hold another."""
    ordered = sorted(texts, key=lambda text: len(text.value), reverse=True)
    patterns = (pattern for text in ordered for pattern in (text.pattern, text.wide_pattern))
    return b"".join(b"regex:%b==>%b\n" % (pattern, PURGED.encode()) for pattern in patterns)


def recipe(settings: Settings, files: Sequence[str], *, texts: bool) -> list[str]:
    """How to purge whole `files`, and `texts` if there are any. A line that is indented is a command."""
    lines = ["To purge them from history, install git filter-repo and go to an empty folder outside the home."]
    if texts:
        lines.append("Put each secret, or any other text, on a line of secrets.txt there.")
        lines.append(f"  {command('doctor', '--purge', 'secrets.txt')}")
    return lines + rewriting(settings, files, texts=texts)


def rewriting(settings: Settings, files: Sequence[str], *, texts: bool) -> list[str]:
    """The recipe from the point at which the rules have been written."""
    address = parse_address(settings.remote)
    remote = shlex.quote(str(address.path or address.text))
    # Every commit stays, so that each home can find its place in the new history.
    options = ["--prune-empty=never", "--invert-paths"]
    options += [f"--path={shlex.quote(_from_top(settings.subdir, path))}" for path in files]
    if texts:
        options += [f"{option} {_RULES}" for option in ("--replace-text", "--replace-message", "--paths-from-file")]
        options.append(f"--blob-callback {shlex.quote(_IN_BINARY_FILES)}")
    filtering = f"  git -C purge.git filter-repo {' '.join(options)}"
    if settings.encryption:
        lines = [f"  {command('checkout', 'decrypted')}", "  git clone --mirror --no-local decrypted purge.git"]
        lines += [filtering, *_emptying(settings, remote)]
    else:
        lines = [f"  git clone --mirror --no-local {remote} purge.git", filtering]
        lines.append(f"  git -C purge.git push --force --mirror {remote}")
    if address.path:
        lines += [f"  git -C {remote} reflog expire --expire=now --all", f"  git -C {remote} gc --prune=now"]
    else:
        lines.append("The host still has the old objects. On a server of your own, run git reflog expire --expire=now")
        lines.append(
            "--all and git gc --prune=now in the repo. On a forge, delete the repo, make it anew, and push again."
        )
    if settings.encryption:
        lines.append("Then encrypt the purged history into the repo. Never push purge.git: it is in the clear.")
        lines.append(f"  {command('init', '--rejoin', '--purged', '--history', 'purge.git')}")
    return [
        *lines,
        "Then delete that folder, and run this on each machine. It also discards the machine's undo data and logs.",
        f"  {command('init', '--rejoin', '--purged')}",
    ]


def _emptying(settings: Settings, remote: str) -> list[str]:
    """Takes an encrypted repo out of its host's history. What lies beside it stays."""
    ours = (f"--path={shlex.quote(_from_top(settings.subdir, name))}" for name in (PIECES, ENCRYPTED_INDEX, MARKER))
    branch = shlex.quote(f"refs/heads/{settings.branch}")
    return [
        f"  git clone --mirror --no-local {remote} host.git",
        f"  git -C host.git filter-repo --prune-empty=never --invert-paths {' '.join(ours)} --refs {branch}",
        f"  git -C host.git for-each-ref --format='delete %(refname)' {ENCRYPTED_REFS}"
        " | git -C host.git update-ref --stdin",
        f"  git -C host.git push --force --mirror {remote}",
    ]


def _from_top(subdir: str, path: str) -> str:
    return f"{subdir}/{path}".removeprefix("./").lstrip("/")
