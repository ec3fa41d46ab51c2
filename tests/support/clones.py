"""A bare repo and people's clones of it, made with real git."""

import subprocess

from support.stores import git


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit_files(clone, files, message="By hand"):
    write(clone, files)
    git(clone, "add", "--force", "--", *files)
    git(clone, "commit", "-q", "-m", message)
    return git(clone, "rev-parse", "HEAD")


def clone_of(remote, folder):
    git(folder.parent, "clone", "-q", remote, folder)
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
    return folder


def try_git(repo, *words):
    return subprocess.run(["git", "-C", repo, *words], capture_output=True, text=True)
