"""Encrypted fleets, and what their repo holds: read with dulwich and pyrage, and with no code of the product.

ENCRYPTED=1 is the one switch that runs the simulation, the kills and the races on an encrypted repo.
"""

import io
import json
import os
import re
from contextlib import contextmanager
from unittest.mock import patch

import pyrage
from dulwich.object_store import iter_tree_contents
from dulwich.repo import Repo

from replicator.git.encrypted import commits
from support.fleet import Fleet, git

IS_ON = bool(os.environ.get("ENCRYPTED"))
BRANCH = b"refs/heads/main"
VARIABLE, INDEX = "HERMES_REPLICATOR_KEY", "hermes-replicator.age"
_IN_THE_CLEAR = re.compile(rb"(?i)skills|memories|instance:|soul\.md|instances|age1|AGE-SECRET")


def new_key():
    return str(pyrage.x25519.Identity.generate())


@contextmanager
def encrypting(on=True):
    """Each home that joins inside takes the key from the variable. Full pieces come every few pushes."""
    variables = {VARIABLE: new_key()} if on else {}
    with patch.dict(os.environ, variables), patch.object(commits, "LEAST_BEFORE_FULL", 2**16):
        yield


class Decrypted:
    """A plain repo that follows an encrypted one."""

    def __init__(self, host, plain, key=None):
        self._host, self._read, self._tip = host, set(), None
        self._identity = pyrage.x25519.Identity.from_str(key or os.environ[VARIABLE])
        self.repo = Repo.init_bare(str(plain), mkdir=True)

    def update(self):
        """The host's branch must continue where it was."""
        with Repo(str(self._host)) as host:
            tip, news = host.refs[BRANCH], []
            reached = [tip]
            while reached and reached != [self._tip]:
                news.append(host[reached[0]])
                reached = news[-1].parents
            assert reached or self._tip is None, "the host's history was forced"
            for commit in reversed(news):
                self._take(host, commit)
            self._tip = tip

    def _take(self, host, commit):
        packs = {}
        for path, _, id in iter_tree_contents(host.object_store, commit.tree):
            if path.startswith(b"pieces/") and id not in self._read:
                self._read.add(id)
                packs.setdefault(path.rpartition(b"/")[0], []).append(self._opened(host[id].data))
            elif path == INDEX.encode():
                index = json.loads(self._opened(host[id].data).split(b"\n")[1])
        for parts in packs.values():
            self._unpack(b"".join(parts))
        self.repo.refs[BRANCH] = index["tip"].encode()

    def _unpack(self, data):
        from dulwich.pack import PackData, PackInflater

        with PackData.from_file(io.BytesIO(data), self.repo.object_format, len(data)) as pack:
            for found in PackInflater.for_pack_data(pack):
                self.repo.object_store.add_object(found)

    def _opened(self, data):
        return pyrage.decrypt(data, [self._identity])


def check_host_is_blind(host):
    """Every object, reachable or not, is an age file, the marker, or a commit or tree without a word of ours."""
    with Repo(str(host)) as repo:
        assert not _IN_THE_CLEAR.search(b" ".join(repo.get_refs()))
        for id in repo.object_store:
            found = repo[id]
            data = found.as_raw_string()
            if found.type_name == b"blob":
                assert data.startswith(b"age-encryption.org/v1\n") or json.loads(data)["encryption"] == "age"
            elif found.type_name == b"tree":
                assert all(re.fullmatch(rb"\d+(\.age)?|pieces|note|hermes-replicator\.\w+", name) for name in found)
            else:
                assert found.author.startswith(b"hermes-replicator <") and not _IN_THE_CLEAR.search(data)


class EncryptedFleet(Fleet):
    """Its homes join with a key file. `paths` and `show` tell what the repo holds; `bare` is the host's."""

    def __init__(self, folder, url=None, bare=None, key=None):
        super().__init__(folder, url, bare)
        self.key, self.key_file = key or os.environ.get(VARIABLE) or new_key(), folder / "key"
        folder.mkdir(parents=True, exist_ok=True)
        self.key_file.write_text(self.key + "\n")
        self._decrypted = None

    def join(self, *names):
        machines = [self.home(name) for name in names]
        for machine in machines:
            machine.run("init", self.url, "--name", machine.name, "--key-file", self.key_file)
        return machines[0] if len(machines) == 1 else machines

    @property
    def plain(self):
        self._decrypted = self._decrypted or Decrypted(self.bare, self.folder / "decrypted.git", self.key)
        self._decrypted.update()
        return self._decrypted.repo.path

    def host_paths(self):
        return git(self.bare, "ls-tree", "-r", "--name-only", "main").split()
