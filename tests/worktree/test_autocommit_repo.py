"""`autocommit --repo`, in a person's own work tree."""

import pytest

from replicator.strategies.prose.block import with_block
from replicator.worktree.commits import MESSAGE
from replicator.worktree.digest_block import own_part
from support.clones import clone_of, commit_files, try_git, write
from support.command import run
from support.servers import http_server
from support.stores import git, install_hook
from support.tokens import fake_token


def autocommit(project, *words, expect=0):
    ran = run("autocommit", "--repo", project, *words, expect=expect)
    return ran.out + ran.err


def edit(project, old, new):
    file = project / "AGENTS.md"
    file.write_text(file.read_text().replace(old, new))


def digest(project, body):
    file = project / "AGENTS.md"
    file.write_text(with_block(file.read_text(), body))


def subjects(repo):
    return git(repo, "log", "--format=%s", "main").splitlines()


def published(origin):
    return git(origin, "show", "main:AGENTS.md")


@pytest.fixture
def colleague(origin, project, tmp_path):
    return clone_of(origin, tmp_path / "colleague")


def test_the_file_alone_is_committed_and_pushed_in_silence(origin, project):
    write(project, {"app.py": "staged\n", "new.py": "staged\n"})
    git(project, "add", ".")
    write(project, {"app.py": "not staged\n", "untracked": ""})
    before = git(project, "status", "--porcelain=v2")
    digest(project, "recent chat")
    assert autocommit(project, "--dry-run") == "Would commit and push AGENTS.md.\n"
    assert subjects(project) == ["Start"]
    assert autocommit(project) == autocommit(project) == ""
    assert git(project, "status", "--porcelain=v2") == before
    assert subjects(origin) == [MESSAGE, "Start"] and "recent chat" in published(origin)
    assert git(origin, "show", "--format=", "--name-only", "main") == "AGENTS.md"
    assert git(origin, "rev-parse", "main") == git(project, "rev-parse", "HEAD")


def test_a_failed_push_is_said_once_and_retried_without_a_new_change(origin, project):
    away = origin.rename(origin.with_name("away"))
    edit(project, "one", "ONE")
    assert "committed, but not pushed" in autocommit(project, "--quiet")
    assert autocommit(project, "--quiet") == ""
    assert subjects(project) == [MESSAGE, "Start"]
    away.rename(origin)
    install_hook(origin, "pre-receive", "echo frozen today; exit 1")
    assert "frozen today" in autocommit(project, "--quiet")
    (origin / "hooks" / "pre-receive").unlink()
    assert autocommit(project) == "" and "ONE" in published(origin)


def test_a_remote_that_moved_on_keeps_its_commits(origin, project, colleague):
    edit(colleague, "three", "THREE")
    git(colleague, "add", ".")
    commit_files(colleague, {"app.py": "print(2)\n"}, "Theirs")
    git(colleague, "push", "-q")
    for word in ("uno", "one", "uno"):
        write(project, {"AGENTS.md": f"# Rules\n\n{word}\n\ntwo\n\nthree\n"})
        assert autocommit(project) == ""
        assert published(origin) == f"# Rules\n\n{word}\n\ntwo\n\nTHREE"
    assert autocommit(project) == ""
    assert subjects(origin) == [MESSAGE] * 3 + ["Theirs", "Start"]
    assert (project / "app.py").read_text() == "print(1)\n"
    git(project, "pull", "-q", "--rebase")
    assert git(project, "rev-parse", "HEAD") == git(origin, "rev-parse", "main")


def test_a_race_at_the_push_is_run_again(origin, project, colleague):
    commit_files(colleague, {"late": ""}, "Theirs")
    install_hook(project / ".git", "pre-push", f"unset GIT_DIR; git -C '{colleague}' push -q")
    edit(project, "one", "ONE")
    assert autocommit(project) == "" and subjects(origin) == [MESSAGE, "Theirs", "Start"]


def test_the_users_own_commits_are_never_pushed(origin, project):
    edit(project, "three", "private")
    git(project, "commit", "-qam", "Draft rule")
    commit_files(project, {"draft.py": "private"}, MESSAGE)
    git(project, "tag", "-a", "-m", "Tag", "v1", "HEAD~2")
    git(project, "config", "push.followTags", "true")
    edit(project, "one", "ONE")
    assert autocommit(project) == autocommit(project) == ""
    assert subjects(origin) == [MESSAGE, "Start"] and git(origin, "tag") == ""
    assert published(origin) == "# Rules\n\nONE\n\ntwo\n\nthree"
    assert git(origin, "ls-tree", "--name-only", "main").split() == ["AGENTS.md", "app.py"]


def test_a_branch_that_was_never_pushed_is_not_published(origin, project):
    git(project, "switch", "-q", "-c", "idea", "--track", "origin/main")
    edit(project, "one", "ONE")
    assert "git push -u origin" in autocommit(project)
    assert git(origin, "for-each-ref", "--format=%(refname)") == "refs/heads/main" and subjects(origin) == ["Start"]


def test_commits_that_were_purged_from_the_remote_do_not_return(origin, project):
    digest(project, "regretted")
    autocommit(project)
    git(origin, "update-ref", "refs/heads/main", "main^")
    edit(project, "one", "ONE")
    assert autocommit(project) == ""
    assert published(origin) == "# Rules\n\nONE\n\ntwo\n\nthree" and subjects(origin) == [MESSAGE, "Start"]


def test_blocks_never_conflict_but_text_does(origin, project, colleague):
    digest(colleague, "their chat")
    autocommit(colleague)
    digest(project, "our chat")
    assert autocommit(project) == ""
    assert published(origin) == (project / "AGENTS.md").read_text().strip()
    edit(colleague, "one", "theirs")
    autocommit(colleague)
    edit(project, "one", "ours")
    assert "git pull --rebase" in autocommit(project, expect=3)
    assert "theirs" in published(origin) and "ours" in git(project, "show", "HEAD:AGENTS.md")


def test_without_block_keeps_chat_out_of_the_repo(origin, project):
    digest(project, "private chat")
    autocommit(project, "--without-block")
    assert subjects(project) == ["Start"]
    edit(project, "one", "ONE")
    autocommit(project, "--without-block")
    assert published(origin) == "# Rules\n\nONE\n\ntwo\n\nthree"
    assert "private chat" in (project / "AGENTS.md").read_text()
    edit(project, "CROSS-PLATFORM:END", "")
    assert "no END" in autocommit(project, "--without-block", expect=3)


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_block_is_cut_from_a_file_as_it_was_saved(codec):
    text = "\ufeff# Règles\r\n"
    assert own_part(with_block(text, "chat").encode(codec)) == text.encode(codec)


def test_a_secret_stops_it(project):
    edit(project, "two", fake_token())
    said = autocommit(project, expect=3)
    assert "line 5" in said and fake_token() not in said
    assert subjects(project) == ["Start"] and git(project, "count-objects").startswith("4 ")


@pytest.mark.parametrize("words", [("merge", "side"), ("rebase", "side"), ("switch", "--detach")])
def test_work_in_progress_is_left_alone(origin, project, words):
    git(project, "switch", "-q", "-c", "side")
    commit_files(project, {"app.py": "side\n"})
    git(project, "switch", "-q", "main")
    commit_files(project, {"app.py": "main\n"})
    try_git(project, *words)
    edit(project, "one", "ONE")
    before = git(project, "status", "--porcelain=v2", "--branch")
    assert autocommit(project) == ""
    assert git(project, "status", "--porcelain=v2", "--branch") == before and subjects(origin) == ["Start"]


def test_a_missing_file_is_no_deletion_and_an_ignored_one_is_not_added(project):
    (project / "AGENTS.md").unlink()
    assert autocommit(project) == ""
    write(project, {".gitignore": "private/\n", "private/AGENTS.md": "mine"})
    assert "ignores" in autocommit(project / "private", expect=3)
    assert subjects(project) == ["Start"]


def test_a_first_commit_from_a_linked_file_in_a_folder_with_no_identity(origin, tmp_path, monkeypatch):
    clone = clone_of(origin, tmp_path / "new")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_EMAIL")
    git(clone, "config", "user.useConfigOnly", "true")
    git(clone, "config", "core.autocrlf", "true")
    write(clone, {"a [b]/CLAUDE.md": "rule\r\n"})
    (clone / "a [b]" / "AGENTS.md").symlink_to("CLAUDE.md")
    assert autocommit(clone / "a [b]") == ""
    assert git(origin, "cat-file", "-s", "main:a [b]/CLAUDE.md") == "5"


def test_a_server_that_wants_a_login_or_hangs_never_holds_it_up(project, tmp_path, user):
    write(user, {".hermes/.replicator/settings.yaml": "network: {transfer_timeout: 1s}\n"})
    edit(project, "one", "ONE")
    with http_server(tmp_path) as server:
        git(project, "remote", "set-url", "origin", server.new_repo().url)
        assert "prompts disabled" in autocommit(project)
        server.intercept = lambda request: request.rfile.read() or True
        assert "did not finish in 1 s" in autocommit(project)
